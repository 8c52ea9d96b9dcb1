//! The overview's table of queues, and pausing them.

use std::collections::BTreeSet;
use std::time::Duration;

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use redis_orm::QueueDepth;
use serde::Deserialize;

use super::{Reach, State};
use crate::health::{self, Health};
use crate::problem::Problem;
use crate::widgets::table;
use crate::wording::{number, span};

#[derive(Deserialize)]
pub(super) struct Which {
    queue: String,
}

/// Every queue that a workflow uses, that holds jobs or that is paused. One name is one queue to `pause`.
pub(super) fn listing(health: &Health, reach: Reach) -> Markup {
    let jobs = health.workflows.iter().flat_map(|it| &it.graph.jobs);
    let mut names = BTreeSet::from_iter(jobs.map(|job| &job.queue).chain(&health.paused));
    names.extend(health.queues.iter().map(|depth| &depth.queue));
    let headings = [
        "Queue", "State", ">Ready", ">Delayed", ">Limited", ">Oldest", ">Action",
    ];
    let rows = names.into_iter().map(|name| row(name, health, reach));
    table(&headings, rows, "No workflow has a queue here.")
}

fn row(name: &String, health: &Health, reach: Reach) -> Markup {
    let depths = || health.queues.iter().filter(|depth| depth.queue == *name);
    let sum = |count: fn(&QueueDepth) -> u64| number(depths().map(count).sum::<u64>());
    let oldest = depths().filter_map(|depth| depth.oldest_ms).max();
    let is_paused = health.paused.contains(name);
    html! {
        td { (name) }
        td {
            @if depths().any(|depth| !depth.served) { span.badge.failed { "unserved" } " " }
            @if is_paused {
                span.badge.stopped { "paused" }
            } @else if depths().any(|depth| depth.paused) {
                span.badge.stopped { "paused in a scope" }
            }
        }
        td.number { (sum(|depth| depth.ready)) }
        td.number { (sum(|depth| depth.delayed)) }
        td.number { (sum(|depth| depth.limited)) }
        td.number { @if let Some(oldest) = oldest { (span(Duration::from_millis(oldest))) } }
        td.number {
            form method="post" action=(reach.url("pause", &[])) {
                input type="hidden" name="queue" value=(name);
                button id={ "pause-" (name) } disabled[is_paused] { "Pause" } " "
                button id={ "unpause-" (name) } formaction=(reach.url("unpause", &[])) disabled[!is_paused] { "Unpause" }
            }
        }
    }
}

pub(super) async fn pause(
    state: State,
    Query(reach): Query<Reach>,
    Form(which): Form<Which>,
) -> Result<Redirect, Problem> {
    state.db.workflows().pause(&which.queue).await?;
    Ok(Redirect::to(&reach.url("overview", &[])))
}

pub(super) async fn unpause(
    state: State,
    Query(reach): Query<Reach>,
    Form(which): Form<Which>,
) -> Result<Redirect, Problem> {
    match health::unpause(&state.db, &which.queue).await? {
        Some(reason) => Err(Problem::refused(reason)),
        None => Ok(Redirect::to(&reach.url("overview", &[]))),
    }
}
