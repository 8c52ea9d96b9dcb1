//! Webhooks, limited for each customer.

use anyhow::Context;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::email::Email;
use crate::events::Event;
use crate::outside::Outside;
use crate::tickets::Ticket;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Webhook {
    customer: Email,
    url: String,
}

/// Gives the webhook of the ticket's customer, if there is one.
#[job]
pub async fn find_webhook(
    ticket: Id<Ticket>,
    #[context] cx: &JobContext,
) -> JobResult<Option<Webhook>> {
    let ticket = cx.db().table::<Ticket>().get(ticket).await?;
    let ticket = ticket.context("the ticket is gone")?;
    let customer = ticket.customer.load(&cx.db().table()).await?;
    let customer = customer.context("the customer is gone")?.into_inner();
    Ok(customer.webhook.map(|url| Webhook {
        customer: customer.email,
        url,
    }))
}

/// The limit holds across all workers, and a customer who has reached it delays nobody else.
#[job(retries = 12, backoff = "10s", timeout = "15s", limit(key = webhook.customer, concurrent = 1, rate = "2/s"))]
pub async fn deliver(
    webhook: Webhook,
    event: Event,
    #[state] outside: &Outside,
    #[context] cx: &JobContext,
) -> JobResult {
    outside
        .post(&webhook.url, &event, &cx.idempotency_key())
        .await
}
