//! A nightly digest for each tenant, in its own time zone. Workers fire it, so there is no scheduler to run.

use axum::Json;
use axum::http::StatusCode;
use redis_orm::ScheduleInfo;
use redis_orm::prelude::*;
use serde::Deserialize;

use crate::agents::mail_managers;
use crate::failure::Reply;
use crate::outside::Outside;
use crate::report::report;
use crate::sessions::Caller;

const SCHEDULE: &str = "digest";

#[job(retries = 10)]
pub async fn digest(#[state] outside: &Outside, #[context] cx: &JobContext) -> JobResult {
    let report = report(cx.db()).await?;
    let text = format!("{} open, {} late", report.open, report.late);
    mail_managers(cx, outside, "Your digest", &text).await
}

#[derive(Deserialize)]
pub struct Subscription {
    /// A name such as `Europe/Oslo`.
    zone: String,
}

/// A tenant has one schedule of this name, so subscribing again only changes the zone.
pub async fn subscribe(caller: Caller, Json(new): Json<Subscription>) -> Reply<StatusCode> {
    caller.require_manager()?;
    let schedule = caller.db.schedule(SCHEDULE, Digest);
    schedule.cron("0 2 * * *").zone(&new.zone).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Gives the schedule, with its last and next ticks.
pub async fn show(caller: Caller) -> Reply<Json<ScheduleInfo>> {
    Ok(Json(caller.db.schedules().get(SCHEDULE).await?))
}

pub async fn send_now(caller: Caller) -> Reply<StatusCode> {
    caller.require_manager()?;
    caller.db.schedules().run_now(SCHEDULE).await?;
    Ok(StatusCode::ACCEPTED)
}
