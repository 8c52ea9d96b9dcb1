//! A report that is cached, and yet never stale.

use axum::Json;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::agents::Agent;
use crate::failure::Reply;
use crate::sessions::Caller;
use crate::tickets::Ticket;

#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    pub open: usize,
    pub late: usize,
    workloads: Vec<(Option<Ref<Agent>>, usize)>,
}

/// Each tenant has an entry of its own, which any change to one of its tickets drops.
#[cached(reads = [Ticket])]
pub async fn report(db: &Db) -> redis_orm::Result<Report> {
    let tickets = db.table::<Ticket>();
    let open = || Ticket::OPEN.eq(true);
    Ok(Report {
        open: tickets.find(open()).count().await?,
        late: tickets
            .find(open().and(Ticket::LATE.eq(true)))
            .count()
            .await?,
        workloads: tickets.find(open()).count_by(Ticket::ASSIGNEE).await?,
    })
}

pub async fn show(caller: Caller) -> Reply<Json<Report>> {
    Ok(Json(report(&caller.db).await?))
}
