//! Runs, filtered and paged.

use axum::extract::Query;
use axum::http::StatusCode;
use maud::{Markup, html};
use redis_orm::{RunLink, RunStatus, RunSummary, ScopedRun};
use serde::Deserialize;

use super::bulk::{self, Done};
use super::{ROWS, State};
use crate::chrome::{Page, Section};
use crate::paging::Paging;
use crate::place::Place;
use crate::problem::Problem;
use crate::selection::Selection;
use crate::widgets::{CELL, badge, clipped, name, run_url, table, time, took, url};
use crate::wording::counted;

pub(super) const HEADINGS: [&str; 6] = ["Run", "Workflow", "Status", "Link", "Created", ">Took"];

/// A form sends an empty value for a filter that is not set.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Filters {
    workflow: String,
    status: String,
    link: String,
    all_scopes: bool,
}

impl Filters {
    pub(super) fn selection(&self) -> redis_orm::Result<Selection> {
        let given = |text: &str| (!text.trim().is_empty()).then(|| text.to_owned());
        Ok(Selection {
            workflow: given(&self.workflow),
            status: (given(&self.status).map(|it| it.trim().parse())).transpose()?,
            link: given(&self.link).map(|it| it.parse()).transpose()?,
            all_scopes: self.all_scopes,
            until: None,
        })
    }

    pub(super) fn parameters(&self) -> [(&str, &str); 4] {
        [
            ("workflow", &self.workflow),
            ("status", &self.status),
            ("link", &self.link),
            ("all_scopes", if self.all_scopes { "true" } else { "false" }),
        ]
    }
}

pub(super) async fn page(
    state: State,
    Query(filters): Query<Filters>,
    Query(paging): Query<Paging>,
    Query(done): Query<Done>,
) -> Result<(StatusCode, Markup), Problem> {
    let workflows = state.db.workflows().list().await?;
    let mut names = Vec::from_iter(workflows.iter().map(|workflow| &workflow.graph.name));
    if !filters.workflow.is_empty() && !names.contains(&&filters.workflow) {
        names.push(&filters.workflow);
    }
    let listing = listing(state.place.clone(), filters.clone(), paging);
    let listing = match filters.all_scopes {
        true => state.survey(listing).await.map(|surveyed| surveyed.part),
        false => listing.await,
    };
    let (code, listing) = Problem::under_its_form(listing)?;
    let status = filters.status.trim().parse().ok();
    let body = html! {
        h1 { "Runs" }
        div.toolbar {
            form.filters action="runs" autocomplete="off" {
                label { "Workflow" select name="workflow" {
                    option value="" { "any" }
                    @for name in names { option value=(name) selected[*name == filters.workflow] { (name) } }
                } }
                label { "Status" select name="status" {
                    option value="" { "any" }
                    @for option in RunStatus::ALL { option selected[Some(option) == status] { (option) } }
                } }
                label { "Link" input name="link" value=(filters.link) placeholder="User(10)"; }
                label { "Where" select name="all_scopes" {
                    option value="false" { "here" }
                    option value="true" selected[filters.all_scopes] { "here and in all scopes" }
                } }
                button { "Filter" }
            }
            form.filters action="run" autocomplete="off" {
                label { "Run id" input name="id" required; }
                button { "Open" }
            }
        }
        (done.notice())
        @if code.is_success() { div #runs data-live { (listing) } } @else { (listing) }
    };
    Ok((code, state.page(Section::Runs, "Runs", body)?))
}

async fn listing(place: Place, filters: Filters, paging: Paging) -> Page {
    let (db, selection) = (place.db(), filters.selection()?);
    let after = paging.after().map(str::parse).transpose()?;
    let runs = selection.runs(&db).await?;
    let (count, page) = tokio::try_join!(runs.count(), runs.page(after, ROWS))?;
    let depth = db.scope_path().len();
    let in_scope = |ScopedRun { scope, summary, .. }: &ScopedRun| {
        let inside = &scope[depth..];
        html! {
            @if filters.all_scopes {
                td.code { @if !inside.is_empty() { a href=(place.inside(inside, "runs")) { (name(&inside.join(" / "), CELL)) } } }
            }
            (row(summary, &place.inside(inside, "")))
        }
    };
    let scope = &["Scope"][..usize::from(filters.all_scopes)];
    Ok(html! {
        div.toolbar {
            span.muted { (counted(count, "run")) @if count > 1 { ", newest first" } }
            @if count > 0 { (bulk::buttons(&filters, &selection)) }
        }
        (table(&[scope, &HEADINGS].concat(), page.rows.iter().map(in_scope), "No run matches."))
        (paging.links("runs", &filters.parameters(), page.next.map(|id| id.to_string()).as_deref()))
    })
}

/// `folder` leads to the pages of the run's scope.
pub(super) fn row(run: &RunSummary, folder: &str) -> Markup {
    html! {
        td.whole { a.code href={ (folder) (run_url(run.id)) } { (run.id) } }
        td { (run.workflow) }
        td { (badge(run.status)) }
        td { @if let Some(link) = &run.link { (linked(link, folder)) } }
        td { (time(run.created_at)) }
        td.number { (took(run.started_at, run.ended_at)) }
    }
}

/// A link to all the runs of an entity.
pub(super) fn linked(link: &RunLink, folder: &str) -> Markup {
    let link = link.to_string();
    html! { a href={ (folder) (url("runs", &[("link", &link)])) } { (clipped(&link, CELL)) } }
}
