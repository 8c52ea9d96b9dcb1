//! Search as you type, newest first. What is typed is only ever words, so there is nothing to escape.

use axum::extract::Query;
use serde::Deserialize;

use crate::comments::Comment;
use crate::paging::{Listing, Paging};
use crate::sessions::Caller;
use crate::tickets::Ticket;

#[derive(Deserialize)]
pub struct Search {
    q: String,
}

pub async fn tickets(
    caller: Caller,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Listing<Ticket> {
    let found = caller
        .db
        .table()
        .find(Ticket::TITLE.matches_prefix(&search.q));
    paging.of(found.order_by(Ticket::ID.desc())).await
}

pub async fn comments(
    caller: Caller,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Listing<Comment> {
    let found = caller
        .db
        .table()
        .find(Comment::TEXT.matches_prefix(&search.q));
    paging.of(found.order_by(Comment::ID.desc())).await
}
