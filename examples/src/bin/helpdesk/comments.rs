//! Comments on tickets.

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use garde::Validate;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::agents::Agent;
use crate::events::{Change, announce};
use crate::failure::Reply;
use crate::paging::{Listing, Paging};
use crate::sessions::Caller;
use crate::tickets::{self, Ticket};

#[model(validate = Validate::validate)]
#[derive(Debug, Serialize, Validate)]
#[garde(allow_unvalidated)]
pub struct Comment {
    #[field(on_delete = "cascade")]
    pub ticket: Ref<Ticket>,
    #[field(on_delete = "restrict")]
    pub author: Ref<Agent>,
    #[field(words)]
    #[garde(length(min = 1))]
    pub text: String,
}

/// A ticket's comments, oldest first, since generated ids are in the order of time.
pub fn on(db: &Db, ticket: Id<Ticket>) -> redis_orm::Query<Comment> {
    db.table().find(Comment::TICKET.eq(Ref::from(ticket)))
}

#[derive(Deserialize)]
pub struct NewComment {
    text: String,
}

/// The relation refuses a comment on a ticket that the tenant does not have.
pub async fn add(
    caller: Caller,
    Path(ticket): Path<Id<Ticket>>,
    Json(new): Json<NewComment>,
) -> Reply<(StatusCode, Json<Id<Comment>>)> {
    let comment = Comment {
        ticket: ticket.into(),
        author: Ref::from(&caller.agent),
        text: new.text,
    };
    let mut tx = caller.db.transaction();
    let comment = tx.create(&caller.db.table(), comment);
    announce(&mut tx, &caller, ticket, Change::Commented);
    tx.commit().await?;
    Ok((StatusCode::CREATED, Json(comment)))
}

pub async fn list(
    caller: Caller,
    Path(ticket): Path<Id<Ticket>>,
    Query(paging): Query<Paging>,
) -> Listing<Comment> {
    tickets::load(&caller, ticket).await?;
    paging.of(on(&caller.db, ticket)).await
}
