//! All of a tenant's records, as lines of JSON. They are streamed, so any number take little memory.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::{Stream, StreamExt, TryStreamExt};
use redis_orm::prelude::*;
use serde_json::json;

use crate::agents::Agent;
use crate::comments::Comment;
use crate::customers::Customer;
use crate::failure::Reply;
use crate::tenants;
use crate::tickets::Ticket;

/// Each table comes after those that it refers to, which is the order that `Table::import` needs.
pub async fn download(State(db): State<Db>, Path(name): Path<String>) -> Reply<impl IntoResponse> {
    let db = tenants::scope(&db, *tenants::named(&db, &name).await?.id());
    let all = lines("agents", db.table::<Agent>())
        .chain(lines("customers", db.table::<Customer>()))
        .chain(lines("tickets", db.table::<Ticket>()))
        .chain(lines("comments", db.table::<Comment>()));
    let headers = [(header::CONTENT_TYPE, "application/x-ndjson")];
    Ok((headers, Body::from_stream(all)))
}

fn lines<M: redis_orm::Model>(
    name: &'static str,
    table: Table<M>,
) -> impl Stream<Item = redis_orm::Result<String>> {
    let records = table.export();
    records.map_ok(move |record| format!("{}\n", json!({ "table": name, "record": record })))
}
