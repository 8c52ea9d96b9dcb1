//! The SLA timer: a job that is started with its ticket, and waits in Redis until the ticket is due.

use redis_orm::prelude::*;

use crate::agents::mail_managers;
use crate::comments;
use crate::outside::Outside;
use crate::tickets::Ticket;

/// Nothing cancels the timer. It looks at the ticket when it fires, so no request has to remember it.
#[job(retries = 10)]
pub async fn escalate(
    ticket: Id<Ticket>,
    #[state] outside: &Outside,
    #[context] cx: &JobContext,
) -> JobResult {
    if comments::on(cx.db(), ticket).count().await? > 0 {
        return Ok(());
    }
    let tickets = cx.db().table::<Ticket>();
    let ticket = tickets
        .modify(ticket, |ticket| ticket.late |= ticket.open)
        .await?;
    if ticket.late {
        mail_managers(cx, outside, "A ticket is late", &ticket.title).await?;
    }
    Ok(())
}
