//! The part of a run's page that is about one job.

use std::ops::Range;

use maud::{Markup, html};
use redis_orm::{
    AttemptError, GraphJob, ItemMonitor, JobKind, JobMonitor, JobState, Occurrence, Run,
};
use serde::Deserialize;

use super::State;
use crate::chrome::Page;
use crate::widgets::{BLOCK, CELL, badge, clipped, excerpt, pager, run_url, table, time, url};
use crate::wording::allowance;

const ROWS: usize = 20;

const ITEM_HEADINGS: [&str; 5] = [">Position", "Item", "State", ">Attempts", "Output or error"];

/// Where each of a job's listings starts.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(super) struct Offsets {
    failed: u32,
    retrying: u32,
    occurrences: u32,
    items: u32,
}

/// One of a job's listings.
struct Listing {
    title: &'static str,
    /// The field of [`Offsets`] that says where it starts, and that field's value.
    offset: (&'static str, u32),
    /// The query that names the run and the job.
    job: String,
}

impl Listing {
    /// A page, and one more row to show whether there is another.
    fn window(&self) -> Range<usize> {
        let from = self.offset.1 as usize;
        from..from + ROWS + 1
    }

    fn show(&self, headings: &[&str], rows: Vec<Markup>) -> Markup {
        let (parameter, from) = self.offset;
        let at = |offset: u32| format!("run{}&{parameter}={offset}#{parameter}", self.job);
        let back = (from > 0).then(|| at(from.saturating_sub(ROWS as u32)));
        let next = (rows.len() > ROWS).then(|| at(from.saturating_add(ROWS as u32)));
        html! {
            @if !rows.is_empty() || from > 0 {
                h3 id=(parameter) { (self.title) }
                (table(headings, rows.into_iter().take(ROWS), "There are no more."))
                (pager(back, next))
            }
        }
    }

    fn show_items(&self, items: Vec<ItemMonitor>) -> Markup {
        let values = format!("value{}", self.job);
        let rows = items.iter().map(|item| item_row(item, &values));
        self.show(&ITEM_HEADINGS, rows.collect())
    }
}

pub(super) async fn details(
    state: &State,
    run: &Run,
    job: &JobMonitor,
    declared: &GraphJob,
    from: Offsets,
) -> Page {
    let (name, fans_out) = (job.name.as_str(), declared.kind == JobKind::FanOut);
    let query = url("", &[("id", &run.id().to_string()), ("job", name)]);
    let [failed, retrying, recovered, items] = [
        ("Failed items", ("failed", from.failed)),
        ("Items that wait for a retry", ("retrying", from.retrying)),
        ("Recoverable errors", ("occurrences", from.occurrences)),
        ("Items", ("items", from.items)),
    ]
    .map(|(title, offset)| Listing {
        title,
        offset,
        job: query.clone(),
    });
    let occurrences = run.occurrences(name, recovered.window()).await?;
    Ok(html! {
        h2 { "Job " span.code { (name) } " " (badge(job.state)) }
        dl.facts {
            div { dt { "Queue" } dd { (declared.queue) } }
            div { dt { "Retries allowed" } dd { (declared.retries) } }
            @if let Some(limit) = &declared.limit { div { dt { "Limit" } dd { a href="limits" { (allowance(limit)) } } } }
            @let due = if job.state == JobState::Awaiting { "Times out" } else { "Due" };
            @for (label, at) in [(due, job.due_at), ("Started", job.started_at), ("Ended", job.ended_at)] {
                @if let Some(at) = at { div { dt { (label) } dd { (time(at)) } } }
            }
        }
        @if !job.errors.is_empty() {
            h3 { "Errors" }
            (table(&[">Attempt", "When", "Error"], job.errors.iter().rev().map(error), ""))
        }
        @if fans_out { (failed.show_items(run.failed_items(name, failed.window()).await?)) }
        @if fans_out && job.total.is_some() && !job.state.has_ended() {
            (state.shared.surveys.ask(format!("{} {name}", state.address), retrying_items(run.clone(), name.to_owned(), retrying)).await?.part)
        }
        (recovered.show(&["Step", "Item", "When", "Error"], occurrences.iter().map(occurrence).collect()))
        @if fans_out {
            (items.show_items(run.items(name, items.window()).await?))
        } @else if let Some(output) = run.output_json(name).await? {
            h3 { "Output" }
            pre.card { (excerpt(output.get(), BLOCK, &format!("value{query}"))) }
        }
    })
}

async fn retrying_items(run: Run, job: String, listing: Listing) -> Page {
    Ok(listing.show_items(run.retrying_items(job, listing.window()).await?))
}

fn error(error: &AttemptError) -> Markup {
    html! {
        td.number { (error.attempt) }
        td { (time(error.at)) }
        td.text { (error.message) }
    }
}

/// `values` is the address of the job's whole values.
fn item_row(item: &ItemMonitor, values: &str) -> Markup {
    let whole = format!("{values}&item={}", item.position);
    html! {
        td.number { (item.position) }
        td.code { (excerpt(item.item.get(), CELL, &whole)) }
        td {
            (badge(item.job.state))
            @if let Some(due) = item.job.due_at.filter(|_| !item.job.errors.is_empty()) { div.muted { (time(due)) } }
            @if let Some(child) = item.job.child { " " a.whole href=(run_url(child)) { "Its child" } }
        }
        td.number { (item.job.attempts) }
        @match (&item.output, item.job.errors.last()) {
            (Some(output), _) => td.code { (excerpt(output.get(), CELL, &whole)) },
            (None, error) => td.text { @if let Some(error) = error { (error.message) } },
        }
    }
}

fn occurrence(occurrence: &Occurrence) -> Markup {
    html! {
        td { (occurrence.step) @if let Some(position) = occurrence.position { span.muted { " of item " (position) } } }
        td.code { (clipped(occurrence.item.as_deref().unwrap_or_default(), CELL)) }
        td { (time(occurrence.at)) }
        td.text { (occurrence.message) }
    }
}
