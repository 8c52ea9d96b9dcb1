//! Runs, filtered and paged.

use axum::extract::Query;
use axum::http::StatusCode;
use maud::{Markup, html};
use redis_orm::{Error, RunId, RunLink, RunStatus, RunSummary, WorkflowInfo};
use serde::Deserialize;

use super::{ROWS, State};
use crate::chrome::{Page, Section};
use crate::paging::Paging;
use crate::problem::Problem;
use crate::widgets::{CELL, badge, clipped, number, table, time, took, url};

/// A form sends an empty value for a filter that is not set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filters {
    workflow: String,
    status: String,
    link: String,
}

impl Filters {
    fn status(&self) -> redis_orm::Result<Option<RunStatus>> {
        Some(self.status.trim())
            .filter(|status| !status.is_empty())
            .map(str::parse)
            .transpose()
    }
}

async fn listing(
    state: &State,
    workflows: &[WorkflowInfo],
    filters: &Filters,
    paging: &Paging,
) -> Page {
    let mut runs = state.db.workflows().runs().limit(ROWS);
    if !filters.workflow.is_empty() {
        if !workflows
            .iter()
            .any(|known| known.graph.name == filters.workflow)
        {
            return Err(Error::not_found("workflow", &filters.workflow).into());
        }
        runs = runs.workflow(&filters.workflow);
    }
    if let Some(status) = filters.status()? {
        runs = runs.status(status);
    }
    if !filters.link.trim().is_empty() {
        let link: RunLink = filters.link.parse()?;
        runs = runs.link(&link.label, &link.id);
    }
    let count = runs.count().await?;
    if let Some(after) = paging.after() {
        runs = runs.after(after.parse::<RunId>()?);
    }
    let page = runs.page().await?;
    let query = [
        ("workflow", &*filters.workflow),
        ("status", &filters.status),
        ("link", &filters.link),
    ];
    Ok(html! {
        div #runs data-live {
            p.muted { (number(count)) @if count == 1 { " run" } @else { " runs, newest first" } }
            (table(&["Run", "Workflow", "Status", "Link", "Created", ">Took"], page.rows.iter().map(row), "No run matches."))
            (paging.links("runs", &query, page.next.map(|id| id.to_string()).as_deref()))
        }
    })
}

pub(super) async fn page(
    state: State,
    Query(filters): Query<Filters>,
    Query(paging): Query<Paging>,
) -> Result<(StatusCode, Markup), Problem> {
    let (workflows, status) = (
        state.db.workflows().list().await?,
        filters.status().unwrap_or_default(),
    );
    // A mistake in a filter is shown under the form, where it can be mended.
    let (code, listing) = match listing(&state, &workflows, &filters, &paging).await {
        Err(mistake) if mistake.status().is_client_error() => (
            mistake.status(),
            html! { p #problem .notice.failed { (mistake.message()) } },
        ),
        listing => (StatusCode::OK, listing?),
    };
    let body = html! {
        h1 { "Runs" }
        div.toolbar {
            form.filters action="runs" autocomplete="off" {
                label { "Workflow" select name="workflow" {
                    option value="" { "any" }
                    @for name in workflows.iter().map(|workflow| &workflow.graph.name) {
                        option value=(name) selected[*name == filters.workflow] { (name) }
                    }
                } }
                label { "Status" select name="status" {
                    option value="" { "any" }
                    @for option in RunStatus::ALL { option selected[Some(option) == status] { (option) } }
                } }
                label { "Link" input name="link" value=(filters.link) placeholder="User(10)"; }
                button { "Filter" }
            }
            form.filters action="run" autocomplete="off" {
                label { "Run id" input name="id" required; }
                button { "Open" }
            }
        }
        (listing)
    };
    Ok((code, state.page(Section::Runs, "Runs", body)?))
}

fn row(run: &RunSummary) -> Markup {
    html! {
        td.whole { a.code href=(url("run", &[("id", &run.id.to_string())])) { (run.id) } }
        td { (run.workflow) }
        td { (badge(run.status)) }
        td { @if let Some(link) = &run.link { (linked(link)) } }
        td { (time(run.created_at)) }
        td.number { (took(run.started_at, run.ended_at)) }
    }
}

/// A link to all the runs of an entity.
pub(super) fn linked(link: &RunLink) -> Markup {
    let link = link.to_string();
    html! { a href=(url("runs", &[("link", &link)])) { (clipped(&link, CELL)) } }
}
