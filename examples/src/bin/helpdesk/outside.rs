//! Stands in for the services that a helpdesk calls. It prints each call as a line of JSON.
//!
//! A job runs at least once, so a call that must not count twice takes a key by which the service can spot a repeat.

use redis_orm::prelude::*;
use serde_json::{Value, json};

use crate::email::Email;
use crate::events::Event;
use crate::tenants::Tenant;
use crate::tickets::Ticket;

#[derive(Clone, Debug)]
pub struct Outside;

impl Outside {
    pub async fn mail(&self, to: &Email, subject: &str, text: &str) -> JobResult {
        print(json!({ "call": "mail", "to": to, "subject": subject, "text": text }))
    }

    /// Tenants choose the URL, so a real client must refuse private addresses and follow no redirect.
    pub async fn post(&self, url: &str, event: &Event, key: &str) -> JobResult {
        print(json!({ "call": "post", "url": url, "event": event, "key": key }))
    }

    pub async fn pay(&self, to: &Email, cents: u32, key: &str) -> JobResult {
        print(json!({ "call": "pay", "to": to, "cents": cents, "key": key }))
    }

    /// Replaces a ticket's document in the tenant's index of a search engine.
    pub async fn index(
        &self,
        tenant: Id<Tenant>,
        ticket: Id<Ticket>,
        texts: &[String],
    ) -> JobResult {
        print(json!({ "call": "index", "tenant": tenant, "ticket": ticket, "texts": texts }))
    }

    pub async fn drop_index(&self, tenant: Id<Tenant>) -> JobResult {
        print(json!({ "call": "drop_index", "tenant": tenant }))
    }
}

fn print(call: Value) -> JobResult {
    println!("{call}");
    Ok(())
}
