//! One run, and its buttons.

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use redis_orm::{Error, JobMonitor, JobState, Monitor, RunStatus};
use serde::Deserialize;

use super::job::{self, Offsets};
use super::{State, runs};
use crate::chrome::{Page, Section};
use crate::problem::Problem;
use crate::widgets::{BLOCK, CELL, badge, clipped, excerpt, progress, table, time, took, url};

#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
    job: Option<String>,
}

pub(super) async fn page(
    state: State,
    Query(which): Query<Which>,
    Query(offsets): Query<Offsets>,
) -> Page {
    let run = state.db.workflows().run(which.id.trim()).await?;
    let (monitor, inputs) = (run.monitor().await?, run.input_json().await?);
    let selected = match which.job {
        Some(name) => (monitor.jobs.iter().position(|job| job.name == name))
            .ok_or(Error::not_found("job", name))?,
        None => most_telling(&monitor.jobs),
    };
    let (id, layout) = (run.id().to_string(), state.layouts.of(run.graph()).await);
    let href = |job: &JobMonitor| url("run", &[("id", &id), ("job", &job.name)]) + "#job";
    let body = html! {
        div #summary data-live { (summary(&monitor)) }
        @if let Some(layout) = layout {
            div #graph .card.scroll data-live { (layout.draw(run.graph(), &monitor.jobs, selected, href)) }
        }
        h2 { "Jobs" }
        div #jobs data-live {
            (table(&["Job", "State", "Progress", ">Attempts", ">Took", "Last error"], monitor.jobs.iter().map(|job| row(job, href(job))), "It has no jobs."))
        }
        @if let Some((job, declared)) = monitor.jobs.get(selected).zip(run.graph().jobs.get(selected)) {
            section #job data-live { (job::details(&run, job, declared, offsets).await?) }
        }
        h2 { "Inputs" }
        pre.card { (excerpt(inputs.get(), BLOCK, &url("value", &[("id", &id)]))) }
    };
    state.page(Section::Runs, &format!("{} {id}", monitor.workflow), body)
}

/// The job to show when none is chosen: one that failed, or else one that runs.
fn most_telling(jobs: &[JobMonitor]) -> usize {
    let first = |state| jobs.iter().position(|job| job.state == state);
    first(JobState::Failed)
        .or_else(|| first(JobState::Running))
        .unwrap_or(0)
}

fn summary(run: &Monitor) -> Markup {
    html! {
        div.toolbar {
            h1 { (run.workflow) " " span #status { (badge(run.status)) } }
            // Each button keeps its place, so a second click cannot undo the first.
            form.filters method="post" action="stop" {
                button #stop name="id" value=(run.id) disabled[run.status != RunStatus::Running] { "Stop" }
                button #resume .primary formaction="resume" name="id" value=(run.id)
                    disabled[!matches!(run.status, RunStatus::Failed | RunStatus::Stopped)] { "Resume" }
            }
        }
        dl.facts {
            div { dt { "Run" } dd.code { (run.id) } }
            @if let Some(link) = &run.link { div { dt { "Link" } dd { (runs::linked(link)) } } }
            @if let Some(started) = run.started_at {
                div { dt { "Started" } dd { (time(started)) } }
                div { dt { "Took" } dd { (took(run.started_at, run.ended_at)) } }
            }
            @if let Some(expires) = run.expires_at { div { dt { "Expires" } dd { (time(expires)) } } }
        }
        @if let Some(reason) = &run.waiting_for { p.notice.pending { "It is waiting for " (reason) "." } }
    }
}

fn row(job: &JobMonitor, href: String) -> Markup {
    html! {
        td { a href=(href) { (job.name) } }
        td { (badge(job.state)) }
        td.whole { (progress(job)) }
        td.number { @if job.attempts > 0 { (job.attempts) } }
        td.number { @if job.state == JobState::Running || job.ended_at.is_some() { (took(job.started_at, job.ended_at)) } }
        td.text.alarm[job.state == JobState::Failed].muted[job.state != JobState::Failed] {
            @if let Some(error) = job.errors.last() { (clipped(&error.message, CELL)) }
        }
    }
}

pub(super) async fn stop(state: State, Form(which): Form<Which>) -> Result<Redirect, Problem> {
    state.db.workflows().run(&which.id).await?.stop().await?;
    Ok(Redirect::to(&url("run", &[("id", &which.id)])))
}

pub(super) async fn resume(state: State, Form(which): Form<Which>) -> Result<Redirect, Problem> {
    state.db.workflows().run(&which.id).await?.resume().await?;
    Ok(Redirect::to(&url("run", &[("id", &which.id)])))
}
