//! Keeps a search engine, which can rank whole conversations, up to date. A burst of changes costs it one update.

use std::time::Duration;

use anyhow::Context;
use redis_orm::prelude::*;

use crate::comments::{self, Comment};
use crate::outside::Outside;
use crate::tenants::Tenant;
use crate::tickets::Ticket;

/// How long a ticket must go unchanged before it is indexed.
pub const QUIET: Duration = Duration::from_secs(2);

/// The limit keeps a slow update from overwriting a later one.
#[job(retries = 10, ttl = "1h", failed_ttl = "30d", limit(key = ticket, concurrent = 1))]
pub async fn reindex(
    tenant: Id<Tenant>,
    ticket: Id<Ticket>,
    #[state] outside: &Outside,
    #[context] cx: &JobContext,
) -> JobResult {
    let found = cx.db().table::<Ticket>().get(ticket).await?;
    let mut texts = vec![found.context("the ticket is gone")?.into_inner().title];
    texts.extend(comments::on(cx.db(), ticket).select(Comment::TEXT).await?);
    outside.index(tenant, ticket, &texts).await
}
