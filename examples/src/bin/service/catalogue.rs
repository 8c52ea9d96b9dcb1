//! Each tenant's catalogue, in SQLite behind one cache.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::failure::Failure;

#[cached(origin = Catalogue, key = ["tenant", "id"])]
#[derive(Serialize, Deserialize, sqlx::FromRow)]
pub struct Item {
    tenant: String,
    id: i64,
    name: String,
}

pub struct Catalogue(pub sqlx::SqlitePool);

impl Origin<Item> for Catalogue {
    type Error = sqlx::Error;

    async fn load(&self, (tenant, id): &(String, i64)) -> sqlx::Result<Option<Item>> {
        let query = sqlx::query_as("SELECT * FROM items WHERE tenant = ? AND id = ?");
        query.bind(tenant).bind(id).fetch_optional(&self.0).await
    }
}

pub async fn item(
    app: State<App>,
    Path(key): Path<(String, i64)>,
) -> Result<Json<Arc<Item>>, Failure> {
    let item = app.items.get(&key).await?;
    item.map(Json)
        .ok_or(Failure(StatusCode::NOT_FOUND, "no such item".to_owned()))
}
