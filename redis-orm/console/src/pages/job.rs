//! The part of a run's page that is about one job.

use std::ops::Range;

use maud::{Markup, html};
use redis_orm::{AttemptError, GraphJob, ItemMonitor, JobKind, JobMonitor, Occurrence, Run};
use serde::Deserialize;

use crate::chrome::Page;
use crate::widgets::{BLOCK, CELL, badge, clipped, excerpt, pager, table, time, url};

const ROWS: usize = 20;

/// Where each of a job's listings starts.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(super) struct Offsets {
    failed: u32,
    occurrences: u32,
    items: u32,
}

pub(super) async fn details(
    run: &Run,
    job: &JobMonitor,
    declared: &GraphJob,
    from: Offsets,
) -> Page {
    let (name, fans_out) = (job.name.as_str(), declared.kind == JobKind::FanOut);
    let occurrences = run.occurrences(name, window(from.occurrences)).await?;
    let (failed, items, output) = if fans_out {
        (
            run.failed_items(name, window(from.failed)).await?,
            run.items(name, window(from.items)).await?,
            None,
        )
    } else {
        (Vec::new(), Vec::new(), run.output_json(name).await?)
    };
    let listing = |title, parameter, from: u32, headings: &[&str], rows: Vec<Markup>| {
        let at = |offset: u32| {
            url(
                "run",
                &[
                    ("id", &run.id().to_string()),
                    ("job", name),
                    (parameter, &offset.to_string()),
                ],
            ) + "#"
                + parameter
        };
        let back = (from > 0).then(|| at(from.saturating_sub(ROWS as u32)));
        let next = (rows.len() > ROWS).then(|| at(from.saturating_add(ROWS as u32)));
        html! {
            @if !rows.is_empty() || from > 0 {
                h3 id=(parameter) { (title) }
                (table(headings, rows.into_iter().take(ROWS), "There are no more."))
                (pager(back, next))
            }
        }
    };
    let whole = url("value", &[("id", &run.id().to_string()), ("job", name)]);
    let item = |item| item_row(item, &whole);
    let item_headings = [">Position", "Item", "State", ">Attempts", "Output or error"];
    Ok(html! {
        h2 { "Job " span.code { (name) } " " (badge(job.state)) }
        dl.facts {
            div { dt { "Queue" } dd { (declared.queue) } }
            div { dt { "Retries allowed" } dd { (declared.retries) } }
            @for (label, at) in [("Due", job.due_at), ("Started", job.started_at), ("Ended", job.ended_at)] {
                @if let Some(at) = at { div { dt { (label) } dd { (time(at)) } } }
            }
        }
        @if !job.errors.is_empty() {
            h3 { "Errors" }
            (table(&[">Attempt", "When", "Error"], job.errors.iter().rev().map(error), ""))
        }
        (listing("Failed items", "failed", from.failed, &item_headings, failed.iter().map(item).collect()))
        (listing("Recoverable errors", "occurrences", from.occurrences, &["Step", "Item", "When", "Error"], occurrences.iter().map(occurrence).collect()))
        (listing("Items", "items", from.items, &item_headings, items.iter().map(item).collect()))
        @if let Some(output) = output {
            h3 { "Output" }
            pre.card { (excerpt(output.get(), BLOCK, &whole)) }
        }
    })
}

/// A page, and one more row to show whether there is another.
fn window(from: u32) -> Range<usize> {
    from as usize..from as usize + ROWS + 1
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
        td { (badge(item.job.state)) }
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
