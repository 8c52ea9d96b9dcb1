//! Runs, filtered and paged.

use axum::extract::Query;
use maud::{Markup, html};
use redis_orm::{Error, RunLink, RunStatus, RunSummary};
use serde::Deserialize;

use super::{ROWS, State};
use crate::chrome::{Page, Section};
use crate::widgets::{CELL, badge, clipped, number, pager, table, time, took, url};

/// A form sends an empty value for a filter that is not set.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filters {
    workflow: String,
    status: String,
    link: String,
    after: String,
}

pub(super) async fn page(state: State, Query(filters): Query<Filters>) -> Page {
    let all = state.db.workflows();
    let workflows = all.list().await?;
    let mut runs = all.runs().limit(ROWS);
    if !filters.workflow.is_empty() {
        if !workflows
            .iter()
            .any(|known| known.graph.name == filters.workflow)
        {
            return Err(Error::not_found("workflow", filters.workflow).into());
        }
        runs = runs.workflow(&filters.workflow);
    }
    let status = Some(filters.status.trim())
        .filter(|status| !status.is_empty())
        .map(str::parse)
        .transpose()?;
    if let Some(status) = status {
        runs = runs.status(status);
    }
    if !filters.link.trim().is_empty() {
        let link: RunLink = filters.link.parse()?;
        runs = runs.link(&link.label, &link.id);
    }
    let count = runs.count().await?;
    if !filters.after.is_empty() {
        runs = runs.after(filters.after.parse::<redis_orm::RunId>()?);
    }
    let page = runs.page().await?;

    let at = |after: &str| {
        url(
            "runs",
            &[
                ("workflow", &filters.workflow),
                ("status", &filters.status),
                ("link", &filters.link),
                ("after", after),
            ],
        )
    };
    let body = html! {
        h1 { "Runs" }
        div.toolbar {
            form.filters action="runs" {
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
            form.filters action="run" {
                label { "Run id" input name="id" required; }
                button { "Open" }
            }
        }
        div #runs data-live {
            p.muted { (number(count)) @if count == 1 { " run" } @else { " runs, newest first" } }
            (table(&["Run", "Workflow", "Status", "Link", "Created", ">Took"], page.rows.iter().map(row), "No run matches."))
            (pager((!filters.after.is_empty()).then(|| ("Newest", at(""))), page.next.map(|id| at(&id.to_string()))))
        }
    };
    state.page(Section::Runs, "Runs", body)
}

fn row(run: &RunSummary) -> Markup {
    html! {
        td { a.code href=(url("run", &[("id", &run.id.to_string())])) { (run.id) } }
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
