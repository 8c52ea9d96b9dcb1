//! What follows a change to a ticket. It is started in the change's transaction, so no crash can lose it.

use redis_orm::Transaction;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::outside::Outside;
use crate::reindex::{QUIET, Reindex};
use crate::sessions::Caller;
use crate::tickets::Ticket;
use crate::webhooks::{Deliver, FindWebhook};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub ticket: Id<Ticket>,
    pub change: Change,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Opened,
    Commented,
    Closed,
}

workflow! {
    #[workflow(ttl = "1d", failed_ttl = "30d")]
    pub Announce(event: Event) with outside: Outside;
    link Ticket(event.ticket);

    run FindWebhook { ticket: event.ticket } as found;
    run Deliver { webhook, event } after found for webhook in found;
}

pub fn announce(tx: &mut Transaction<'_>, caller: &Caller, ticket: Id<Ticket>, change: Change) {
    let (tenant, event) = (*caller.tenant.id(), Event { ticket, change });
    tx.start(Announce { event });
    tx.start_with(
        caller
            .db
            .start(Reindex { tenant, ticket })
            .debounce(ticket, QUIET),
    );
}
