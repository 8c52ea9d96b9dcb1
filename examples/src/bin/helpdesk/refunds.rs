//! Refunds, which a manager must approve. While one waits it takes no place in a worker, and survives deploys.

use std::num::NonZeroU32;

use anyhow::Context;
use axum::Json;
use axum::extract::Path;
use axum::http::StatusCode;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::agents::{Agent, mail_managers};
use crate::failure::{Failure, Reply};
use crate::outside::Outside;
use crate::sessions::Caller;
use crate::tickets::{self, Ticket};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    approved: bool,
    by: Id<Agent>,
}

workflow! {
    pub Refund(ticket: Id<Ticket>, cents: u32) with outside: Outside;
    link Ticket(ticket);

    run Ask { cents };
    wait Decision as decision after Ask timeout "3d";
    run Pay { ticket, cents } after decision if decision.is_some_and(|decision| decision.approved);
}

#[job(retries = 10)]
async fn ask(cents: u32, #[state] outside: &Outside, #[context] cx: &JobContext) -> JobResult {
    let text = format!(
        "To decide on {cents} cents, post to /refunds/{}/answer",
        cx.run_id()
    );
    mail_managers(cx, outside, "A refund awaits you", &text).await
}

/// Both steps are safe to repeat: the payment has a key, and the amount is set rather than added.
#[job(retries = 10)]
async fn pay(
    ticket: Id<Ticket>,
    cents: u32,
    #[state] outside: &Outside,
    #[context] cx: &JobContext,
) -> JobResult {
    let tickets = cx.db().table::<Ticket>();
    let found = tickets.get(ticket).await?.context("the ticket is gone")?;
    outside
        .pay(found.customer.id(), cents, &cx.idempotency_key())
        .await?;
    tickets
        .update(ticket)
        .set(Ticket::REFUNDED_CENTS, cents)
        .await?;
    Ok(())
}

#[derive(Deserialize)]
pub struct Request {
    cents: NonZeroU32,
}

/// A ticket has at most one refund, since the run has the ticket as its key and is kept for ever.
pub async fn request(
    caller: Caller,
    Path(ticket): Path<Id<Ticket>>,
    Json(request): Json<Request>,
) -> Reply<(StatusCode, Json<RunId>)> {
    tickets::load(&caller, ticket).await?;
    let cents = request.cents.get();
    let run = caller
        .db
        .start_once(ticket, Refund { ticket, cents })
        .await?;
    if !run.is_new() {
        return Err(Failure::conflict(
            "the ticket has had a request for a refund",
        ));
    }
    Ok((StatusCode::ACCEPTED, Json(run.id())))
}

#[derive(Deserialize)]
pub struct Answer {
    approved: bool,
}

/// The first answer counts. A second one, or one after the three days, gets 409.
pub async fn answer(
    caller: Caller,
    Path(run): Path<RunId>,
    Json(answer): Json<Answer>,
) -> Reply<StatusCode> {
    caller.require_manager()?;
    let decision = Decision {
        approved: answer.approved,
        by: *caller.agent.id(),
    };
    let run = caller.db.run::<Refund>(run).await?;
    run.signal(Refund::DECISION, decision).await?;
    Ok(StatusCode::ACCEPTED)
}

#[derive(Serialize)]
pub struct Status {
    status: RunStatus,
    decision: Option<Decision>,
}

pub async fn status(caller: Caller, Path(run): Path<RunId>) -> Reply<Json<Status>> {
    let run = caller.db.run::<Refund>(run).await?;
    Ok(Json(Status {
        status: run.status().await?,
        decision: run.output(Refund::DECISION).await?.flatten(),
    }))
}
