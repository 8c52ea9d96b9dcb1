//! Schedules, and their buttons.

use std::time::{Duration, SystemTime};

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use redis_orm::ScheduleInfo;
use serde::Deserialize;

use super::{ROWS, State};
use crate::chrome::{Page, Section};
use crate::paging::Paging;
use crate::problem::Problem;
use crate::widgets::{CELL, clipped, run_url, table, time, url};
use crate::wording::counted;

/// A tick that no worker has fired for this long is overdue.
const OVERDUE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub(super) struct Which {
    name: String,
}

pub(super) async fn page(state: State, Query(paging): Query<Paging>) -> Page {
    let page = state.db.schedules().page(paging.after(), ROWS).await?;
    let headings = ["Schedule", "Fires", "Last tick", "Next tick", ">Action"];
    let body = html! {
        h1 { "Schedules" }
        div #schedules data-live {
            (table(&headings, page.rows.iter().map(|it| row(it, &paging)), "There is no schedule here."))
            (paging.links("schedules", &[], page.next.as_deref()))
        }
    };
    state.page(Section::Schedules, "Schedules", body)
}

fn row(schedule: &ScheduleInfo, paging: &Paging) -> Markup {
    let ScheduleInfo {
        name,
        workflow,
        paused,
        ..
    } = schedule;
    let action = |page| url(page, &paging.parameters());
    html! {
        td { (clipped(name, CELL)) div { a.muted href=(url("runs", &[("workflow", workflow)])) { (workflow) } } }
        td.whole { (schedule.recurrence) }
        td {
            @if let Some(tick) = schedule.last_tick { (time(tick)) } @else { span.muted { "never" } }
            @if let Some(run) = schedule.last_run { div { a href=(run_url(run)) { "Its last run" } } }
            @if schedule.skipped > 0 { div.muted { (counted(schedule.skipped, "tick")) " skipped while a run went on" } }
        }
        td {
            @if let Some(tick) = schedule.next_tick {
                (time(tick))
                @if tick + OVERDUE < SystemTime::now() { " " span.badge.failed { "overdue" } }
            }
            @if *paused { span.badge.stopped { "paused" } }
            @if let Some(error) = &schedule.error { div.alarm { (error) } }
        }
        td.number {
            form method="post" action=(action("pause-schedule")) {
                input type="hidden" name="name" value=(name);
                button id={ "pause-" (name) } disabled[*paused] { "Pause" } " "
                button id={ "unpause-" (name) } formaction=(action("unpause-schedule")) disabled[!paused] { "Unpause" } " "
                button id={ "run-" (name) } formaction="run-schedule" { "Run now" }
            }
        }
    }
}

pub(super) async fn pause(
    state: State,
    Query(paging): Query<Paging>,
    Form(which): Form<Which>,
) -> Result<Redirect, Problem> {
    state.db.schedules().pause(&which.name).await?;
    Ok(Redirect::to(&url("schedules", &paging.parameters())))
}

pub(super) async fn unpause(
    state: State,
    Query(paging): Query<Paging>,
    Form(which): Form<Which>,
) -> Result<Redirect, Problem> {
    state.db.schedules().unpause(&which.name).await?;
    Ok(Redirect::to(&url("schedules", &paging.parameters())))
}

pub(super) async fn run_now(state: State, Form(which): Form<Which>) -> Result<Redirect, Problem> {
    let run = state.db.schedules().run_now(&which.name).await?;
    Ok(Redirect::to(&run_url(run.id())))
}
