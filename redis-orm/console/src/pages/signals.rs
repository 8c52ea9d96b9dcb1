//! The signals that a run waits for, and sending one.

use axum::Form;
use axum::response::Redirect;
use maud::{Markup, html};
use redis_orm::{JobAction, Monitor, WorkflowGraph};
use serde::Deserialize;

use super::State;
use crate::problem::Problem;
use crate::widgets::url;

#[derive(Deserialize)]
pub(super) struct Signal {
    id: String,
    job: String,
    json: String,
}

/// A form for each `wait` that can still take a signal. None changes while its wait is open, so what is typed stays.
pub(super) fn forms(run: &Monitor, graph: &WorkflowGraph) -> Markup {
    let jobs = graph.jobs.iter().zip(&run.jobs).enumerate();
    html! {
        @for (at, (declared, job)) in jobs {
            @if let JobAction::Wait { signal, .. } = &declared.action {
                div id={ "signal-" (at) } data-live {
                    @if !run.status.has_ended() && !job.state.has_ended() {
                        form.filters.signal method="post" action="signal" autocomplete="off" {
                            input type="hidden" name="id" value=(run.id);
                            input type="hidden" name="job" value=(job.name);
                            label { span { "The signal " strong { (job.name) } ", as the JSON of " span.code { (signal) } } input.code name="json" required; }
                            button { "Send" }
                        }
                    }
                }
            }
        }
    }
}

/// Leads to the wait's job, whose errors say if a worker could not read the signal.
pub(super) async fn send(state: State, Form(signal): Form<Signal>) -> Result<Redirect, Problem> {
    let run = state.db.workflows().run(&signal.id).await?;
    run.signal_json(&signal.job, &signal.json).await?;
    let query = [
        ("id", &*signal.id),
        ("job", &signal.job),
        ("signalled", "true"),
    ];
    Ok(Redirect::to(&url("run", &query)))
}
