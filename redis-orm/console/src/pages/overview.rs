//! Runs by status, queues and workers.

use maud::{Markup, html};
use redis_orm::{QueueDepth, RunCounts, RunStatus, WorkerInfo, WorkflowInfo};

use super::State;
use crate::chrome::{Page, Section};
use crate::widgets::{number, table, url};

type Count = fn(&RunCounts) -> u64;

const STATUSES: [(RunStatus, Count); 5] = [
    (RunStatus::Running, |runs| runs.running),
    (RunStatus::Failed, |runs| runs.failed),
    (RunStatus::Stopped, |runs| runs.stopped),
    (RunStatus::Finished, |runs| runs.finished),
    (RunStatus::Prepared, |runs| runs.prepared),
];

pub(super) async fn page(state: State) -> Page {
    let all = state.db.workflows();
    let (workflows, queues, workers) =
        (all.list().await?, all.queues().await?, all.workers().await?);
    let is_empty = workflows.is_empty()
        && state.db.cache_names().await?.is_empty()
        && state.db.tables().await?.is_empty();
    let body = html! {
        h1 { "Overview" }
        div #overview data-live {
            @if is_empty {
                p #empty .notice.pending {
                    "There is no run, table or cache here. Check the prefix and the scope at the top, or "
                    a href="scopes" { "look in a scope" } "."
                }
            }
            div.tiles {
                @for (status, count) in STATUSES {
                    a class={ "card tile " (status) } href=(url("runs", &[("status", &status.to_string())])) {
                        strong { (number(workflows.iter().map(|workflow| count(&workflow.runs)).sum::<u64>())) }
                        span { (status) }
                    }
                }
            }
            h2 { "Workflows" }
            (table(&["Workflow", ">Running", ">Failed", ">Stopped", ">Finished", ">Prepared"], workflows.iter().map(workflow), "No workflow has run here yet."))
            h2 { "Queues" }
            (table(&["Workflow", "Queue", ">Ready", ">Delayed"], queues.iter().map(queue), "No job is waiting."))
            h2 { "Workers" }
            (table(&["Host", ">Process", "Busy", "Workflows", "Queues"], workers.iter().map(worker), "No worker is running."))
        }
    };
    state.page(Section::Overview, "Overview", body)
}

fn workflow(workflow: &WorkflowInfo) -> Markup {
    let name = &workflow.graph.name;
    html! {
        td { a href=(url("runs", &[("workflow", name)])) { (name) } }
        @for (status, count) in STATUSES {
            td.number {
                @match count(&workflow.runs) {
                    0 => span.muted { "0" },
                    runs => a.alarm[status == RunStatus::Failed] href=(url("runs", &[("workflow", name), ("status", &status.to_string())])) { (number(runs)) },
                }
            }
        }
    }
}

fn queue(queue: &QueueDepth) -> Markup {
    html! {
        td { (queue.workflow) }
        td { (queue.queue) }
        td.number { (number(queue.ready)) }
        td.number { (number(queue.delayed)) }
    }
}

fn worker(worker: &WorkerInfo) -> Markup {
    html! {
        td { (worker.host) }
        td.number { (worker.pid) }
        td { progress value=(worker.running) max=(worker.concurrency) aria-label="Busy" {} " " (worker.running) " of " (worker.concurrency) }
        td {
            (worker.workflows.join(", "))
            @for reason in worker.refusals.values() { div.alarm { "Leaves some runs alone: " (reason) } }
        }
        td { (worker.queues.join(", ")) }
    }
}
