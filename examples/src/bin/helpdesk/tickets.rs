//! Tickets: opening, taking and closing them.

use std::time::Duration;

use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use garde::Validate;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::agents::Agent;
use crate::customers::Customer;
use crate::events::{Change, announce};
use crate::failure::{Failure, Reply};
use crate::sessions::Caller;
use crate::sla::Escalate;

// The composite index serves every inbox, in order, and its count.
#[model(composite = [("assignee", "open", "due")], validate = Validate::validate)]
#[derive(Debug, Serialize, Validate)]
#[garde(allow_unvalidated)]
pub struct Ticket {
    #[field(on_delete = "restrict")]
    pub customer: Ref<Customer>,
    #[field(on_delete = "restrict")]
    pub assignee: Option<Ref<Agent>>,
    #[field(words)]
    #[garde(length(chars, min = 1, max = 200))]
    pub title: String,
    pub open: bool,
    /// When the first comment is due.
    pub due: DateTime<Utc>,
    /// Whether the SLA timer found it open, with no comment.
    pub late: bool,
    pub refunded_cents: u32,
}

#[derive(Deserialize)]
pub struct NewTicket {
    customer: Ref<Customer>,
    title: String,
}

/// The ticket and its SLA timer are stored together or not at all.
pub async fn open(
    caller: Caller,
    Json(new): Json<NewTicket>,
) -> Reply<(StatusCode, Json<Id<Ticket>>)> {
    let due = Utc::now() + Duration::from_secs(caller.tenant.sla_seconds.into());
    let ticket = Ticket {
        customer: new.customer,
        assignee: None,
        title: new.title,
        open: true,
        due,
        late: false,
        refunded_cents: 0,
    };

    let mut tx = caller.db.transaction();
    let ticket = tx.create(&caller.db.table(), ticket);
    tx.start_at(due, Escalate { ticket });
    announce(&mut tx, &caller, ticket, Change::Opened);
    tx.commit().await?;
    Ok((StatusCode::CREATED, Json(ticket)))
}

pub async fn show(caller: Caller, Path(id): Path<Id<Ticket>>) -> Reply<Json<Record<Ticket>>> {
    Ok(Json(load(&caller, id).await?))
}

/// Of agents who take a ticket at the same moment, exactly one gets it.
pub async fn take(caller: Caller, Path(id): Path<Id<Ticket>>) -> Reply<Json<Record<Ticket>>> {
    let tickets = caller.db.table::<Ticket>();
    let taken = tickets.try_modify(id, |ticket| {
        if ticket.assignee.is_some() {
            return Err(Failure::conflict("someone has taken it"));
        }
        ticket.assignee = Some(Ref::from(&caller.agent));
        Ok(())
    });
    Ok(Json(taken.await?))
}

/// If the ticket changes between the load and the commit, the answer is 409 and nothing is announced.
pub async fn close(caller: Caller, Path(id): Path<Id<Ticket>>) -> Reply<Json<Record<Ticket>>> {
    let mut ticket = load(&caller, id).await?;
    if ticket.open {
        ticket.open = false;
        let mut tx = caller.db.transaction();
        tx.save(&mut ticket);
        announce(&mut tx, &caller, id, Change::Closed);
        tx.commit().await?;
    }
    Ok(Json(ticket))
}

pub async fn load(caller: &Caller, id: Id<Ticket>) -> Reply<Record<Ticket>> {
    let ticket = caller.db.table::<Ticket>().get(id).await?;
    ticket.ok_or(Failure::not_found("ticket"))
}
