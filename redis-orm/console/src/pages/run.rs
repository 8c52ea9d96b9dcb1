//! One run, and its buttons.

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use redis_orm::{Error, JobAction, JobKind, JobMonitor, JobState, Monitor, Run, RunStatus};
use serde::Deserialize;

use super::job::{self, Offsets};
use super::{State, runs, signals};
use crate::chrome::{Page, Section};
use crate::paging::Paging;
use crate::problem::Problem;
use crate::widgets::{
    BLOCK, CELL, badge, clipped, excerpt, progress, run_url, table, time, took, url,
};
use crate::wording::counted;

/// The children on one page.
const CHILDREN: usize = 20;

#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
    job: Option<String>,
    #[serde(default)]
    signalled: bool,
}

pub(super) async fn page(
    state: State,
    Query(which): Query<Which>,
    Query(offsets): Query<Offsets>,
    Query(paging): Query<Paging>,
) -> Page {
    let run = state.db.workflows().run(which.id.trim()).await?;
    let (monitor, inputs) = tokio::try_join!(run.monitor(), run.input_json())?;
    let selected = match which.job {
        Some(name) => (monitor.jobs.iter().position(|job| job.name == name))
            .ok_or(Error::not_found("job", name))?,
        None => most_telling(&monitor.jobs),
    };
    let (id, layout) = (
        run.id().to_string(),
        state.shared.layouts.of(run.graph()).await,
    );
    let href = |job: &JobMonitor| url("run", &[("id", &id), ("job", &job.name)]) + "#job";
    let mut rows = Vec::new();
    for (job, declared) in monitor.jobs.iter().zip(&run.graph().jobs) {
        // A fan-out's progress counts its items, and so says nothing of the steps inside them.
        let recovered = match declared.kind == JobKind::FanOut && job.total.is_some() {
            true => run.occurrence_count(&job.name).await?,
            false => 0,
        };
        rows.push(row(job, href(job), recovered));
    }
    let has_children =
        (run.graph().jobs.iter()).any(|job| matches!(job.action, JobAction::Start { .. }));
    let body = html! {
        div #summary data-live { (summary(&monitor)) }
        @if which.signalled { p.notice.succeeded role="status" data-once="signalled" { "The signal is sent. If a worker cannot read it, the job's errors will say why." } }
        (signals::forms(&monitor, run.graph()))
        @if let Some(layout) = layout {
            div #graph .card.scroll data-live { (layout.draw(run.graph(), &monitor.jobs, selected, href)) }
        }
        h2 { "Jobs" }
        div #jobs data-live {
            (table(&["Job", "State", "Progress", ">Attempts", ">Took", "Last error"], rows, "It has no jobs."))
        }
        @if has_children { section #children data-live { (children(&run, &paging).await?) } }
        @if let Some((job, declared)) = monitor.jobs.get(selected).zip(run.graph().jobs.get(selected)) {
            section #job data-live { (job::details(&state, &run, job, declared, offsets).await?) }
        }
        h2 { "Inputs" }
        pre.card { (excerpt(inputs.get(), BLOCK, &url("value", &[("id", &id)]))) }
    };
    state.page(Section::Runs, &format!("{} {id}", monitor.workflow), body)
}

async fn children(run: &Run, paging: &Paging) -> Page {
    let after = paging.after().map(str::parse).transpose()?;
    let page = run.children(after, CHILDREN).await?;
    Ok(html! {
        h2 { "Children" }
        (table(&runs::HEADINGS, page.rows.iter().map(|child| runs::row(child, "")), "It has no children now."))
        (paging.links("run", &[("id", &run.id().to_string())], page.next.map(|id| id.to_string()).as_deref()))
    })
}

/// The job to show when none is chosen: one that failed, or else one that runs or awaits something.
fn most_telling(jobs: &[JobMonitor]) -> usize {
    let first = |state| jobs.iter().position(|job| job.state == state);
    first(JobState::Failed)
        .or_else(|| first(JobState::Running))
        .or_else(|| first(JobState::Awaiting))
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
            @if let Some(parent) = run.parent { div { dt { "Parent" } dd.code { a #parent href=(run_url(parent)) { (parent) } } } }
            @for link in &run.links { div { dt { "Link" } dd { (runs::linked(link, "")) } } }
            @if run.priority != 0 { div { dt { "Priority" } dd { (run.priority) } } }
            @if let Some(started) = run.started_at {
                div { dt { "Started" } dd { (time(started)) } }
                div { dt { "Took" } dd { (took(run.started_at, run.ended_at)) } }
            }
            @if let Some(expires) = run.expires_at { div { dt { "Expires" } dd { (time(expires)) } } }
        }
        @if let Some(reason) = &run.waiting_for { p.notice.pending { "It is waiting for " (reason) "." } }
    }
}

fn row(job: &JobMonitor, href: String, recovered: u64) -> Markup {
    html! {
        td { a href=(href) { (job.name) } }
        td { (badge(job.state)) }
        td.whole {
            (progress(job))
            @if recovered > 0 { ", " span.alarm { (counted(recovered, "recoverable error")) } }
            @if let Some(child) = job.child { a href=(run_url(child)) { "Its child" } }
        }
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
