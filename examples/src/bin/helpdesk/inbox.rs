//! Inboxes, and their counts.

use axum::Json;
use axum::extract::Query;
use redis_orm::prelude::*;
use serde::Serialize;

use crate::agents::Agent;
use crate::failure::Reply;
use crate::paging::{Listing, Paging};
use crate::sessions::Caller;
use crate::tickets::Ticket;

/// The open tickets of an agent, or of nobody, with the most urgent first.
fn inbox(db: &Db, agent: Option<&Record<Agent>>) -> redis_orm::Query<Ticket> {
    let assigned = Ticket::ASSIGNEE.eq(agent.map(Ref::from));
    let tickets = db.table().find(assigned.and(Ticket::OPEN.eq(true)));
    tickets.order_by(Ticket::DUE.asc())
}

pub async fn mine(caller: Caller, Query(paging): Query<Paging>) -> Listing<Ticket> {
    paging.of(inbox(&caller.db, Some(&caller.agent))).await
}

pub async fn unassigned(caller: Caller, Query(paging): Query<Paging>) -> Listing<Ticket> {
    paging.of(inbox(&caller.db, None)).await
}

#[derive(Serialize)]
pub struct Counts {
    mine: usize,
    unassigned: usize,
}

/// The index gives each count without reading a ticket.
pub async fn counts(caller: Caller) -> Reply<Json<Counts>> {
    Ok(Json(Counts {
        mine: inbox(&caller.db, Some(&caller.agent)).count().await?,
        unassigned: inbox(&caller.db, None).count().await?,
    }))
}
