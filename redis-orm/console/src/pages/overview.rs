//! What is wrong, and then runs by status, queues and workers.

use axum::extract::Query;
use maud::{Markup, html};
use redis_orm::{Db, RunCounts, RunStatus, WorkerInfo, WorkflowInfo};

use super::{Reach, State, queues};
use crate::chart;
use crate::chrome::{Page, Section};
use crate::health::{self, Concern, Health, Kind};
use crate::widgets::table;
use crate::wording::{number, span};

type Count = fn(&RunCounts) -> u64;

const STATUSES: [(RunStatus, Count); 5] = [
    (RunStatus::Running, |runs| runs.running),
    (RunStatus::Failed, |runs| runs.failed),
    (RunStatus::Stopped, |runs| runs.stopped),
    (RunStatus::Finished, |runs| runs.finished),
    (RunStatus::Prepared, |runs| runs.prepared),
];

pub(super) async fn page(state: State, Query(reach): Query<Reach>) -> Page {
    let (all, survey) = (state.db.workflows(), survey(state.db.clone(), reach));
    let (workers, surveyed) = tokio::join!(all.workers(), state.survey(survey));
    let (workers, surveyed) = (workers?, surveyed?);
    let body = html! {
        div.toolbar {
            h1 { "Overview" @if reach.all_scopes { " of all scopes inside" } }
            @if reach.all_scopes {
                a #reach .button href="overview" { "Leave out the scopes inside" }
            } @else {
                a #reach .button href=(Reach { all_scopes: true }.url("overview", &[])) { "Include the scopes inside" }
            }
        }
        div #overview data-live {
            (surveyed.part)
            h2 { "Workers" }
            (table(&["Host", ">Process", "Busy", "Workflows", "Queues"], workers.iter().map(worker), "No worker is running."))
        }
    };
    state.page(Section::Overview, "Overview", body)
}

async fn survey(db: Db, reach: Reach) -> Page {
    let (all, (period, periods)) = (health::workflows(&db, reach.all_scopes), chart::PERIODS);
    let (health, throughput) = tokio::try_join!(
        Health::of(&db, reach.all_scopes),
        all.throughput(period, periods)
    )?;
    let workflows = &health.workflows;
    let is_empty =
        workflows.is_empty() && db.cache_names().await?.is_empty() && db.tables().await?.is_empty();
    Ok(html! {
        @if is_empty {
            p #empty .notice.pending {
                "There is no run, table or cache here. Check the prefix and the scope at the top, or "
                a href="scopes" { "look in a scope" } "."
            }
        }
        div #concerns { @for found in &health.concerns { (concern(found, reach)) } }
        div.tiles {
            @for (status, count) in STATUSES {
                a class={ "card tile " (status) } href=(reach.url("runs", &[("status", &status.to_string())])) {
                    strong { (number(workflows.iter().map(|workflow| count(&workflow.runs)).sum::<u64>())) }
                    span { (status) }
                }
            }
        }
        h2 { "Jobs in the last " (span(period * periods as u32)) }
        (chart::draw(&throughput))
        h2 { "Workflows" }
        (table(&["Workflow", ">Running", ">Failed", ">Stopped", ">Finished", ">Prepared"], workflows.iter().map(|it| workflow(it, reach)), "No workflow has run here yet."))
        h2 { "Queues" }
        (queues::listing(&health, reach))
    })
}

fn concern(concern: &Concern, reach: Reach) -> Markup {
    let grave = concern.kind.is_grave();
    html! {
        p.notice.failed[grave].pending[!grave] {
            (concern.text) " "
            @match (concern.kind, &concern.workflow) {
                (Kind::Limited, _) => a href="limits" { "See the limits" },
                (Kind::Memory, Some(name)) => a href=(reach.url("runs", &[("workflow", name)])) { "See the runs" },
                (_, Some(name)) => a href=(reach.url("runs", &[("workflow", name), ("status", "running")])) { "See the runs" },
                (_, None) => {},
            }
        }
    }
}

fn workflow(workflow: &WorkflowInfo, reach: Reach) -> Markup {
    let name = &workflow.graph.name;
    html! {
        td { a href=(reach.url("runs", &[("workflow", name)])) { (name) } }
        @for (status, count) in STATUSES {
            td.number {
                @match count(&workflow.runs) {
                    0 => span.muted { "0" },
                    runs => a.alarm[status == RunStatus::Failed] href=(reach.url("runs", &[("workflow", name), ("status", &status.to_string())])) { (number(runs)) },
                }
            }
        }
    }
}

fn worker(worker: &WorkerInfo) -> Markup {
    html! {
        td { (worker.host) }
        td.number { (worker.pid) }
        td.whole { progress value=(worker.running) max=(worker.concurrency) aria-label="Busy" {} " " (worker.running) " of " (worker.concurrency) }
        td {
            (worker.workflows.join(", "))
            @for reason in worker.refusals.values() { div.alarm { "Leaves some runs alone: " (reason) } }
        }
        td { (worker.queues.join(", ")) }
    }
}
