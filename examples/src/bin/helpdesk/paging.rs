//! Listings come a page at a time, as `{"rows": […], "next": "…"}`.

use axum::Json;
use redis_orm::prelude::*;
use serde::Deserialize;

use crate::failure::Reply;

pub type Listing<M> = Reply<Json<Page<Record<M>>>>;

/// The `?after=…&limit=…` of a request. `after` is the `next` of the page before.
#[derive(Deserialize)]
pub struct Paging {
    after: Option<String>,
    limit: Option<usize>,
}

impl Paging {
    pub async fn of<M: redis_orm::Model>(self, query: redis_orm::Query<M>) -> Listing<M> {
        let limit = self.limit.unwrap_or(20).clamp(1, 100);
        Ok(Json(query.after(self.after).limit(limit).page().await?))
    }
}
