//! The small pieces that pages share.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use maud::{Markup, html};
use redis_orm::{JobMonitor, RunId};

use crate::wording::{DAY, number, span, stamp};

/// The most bytes of a value that a table's cell shows, and that a block does.
pub(crate) const CELL: usize = 160;
pub(crate) const BLOCK: usize = 20_000;

/// A link to another page of the dashboard.
pub(crate) fn url(page: &str, query: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(query)
        .finish();
    match query.is_empty() {
        true => page.to_owned(),
        false => format!("{page}?{query}"),
    }
}

pub(crate) fn run_url(id: RunId) -> String {
    format!("run?id={id}")
}

/// A status or a state, which is also its colour's class.
pub(crate) fn badge(state: impl Display) -> Markup {
    let state = state.to_string();
    html! { span class={ "badge " (state) } { (state) } }
}

/// When something expires, with the date if that is more than a day away.
pub(crate) fn lifetime(millis: Option<u64>) -> Markup {
    html! {
        @match millis.map(Duration::from_millis) {
            None => "never",
            Some(left) if left < DAY => { "in " (span(left)) },
            Some(left) => { "in " (span(left)) ", " (time(SystemTime::now() + left)) },
        }
    }
}

pub(crate) fn time(at: SystemTime) -> Markup {
    let stamp = stamp(at);
    html! { time datetime=(stamp) { (stamp.replace('T', " ").replace('Z', " UTC")) } }
}

/// How long something took, or has taken so far.
pub(crate) fn took(started: Option<SystemTime>, ended: Option<SystemTime>) -> String {
    let elapsed = |started| {
        ended
            .unwrap_or_else(SystemTime::now)
            .duration_since(started)
            .unwrap_or_default()
    };
    started.map(elapsed).map(span).unwrap_or_default()
}

pub(crate) fn clipped(text: &str, limit: usize) -> Markup {
    let (shown, rest) = text.split_at(text.floor_char_boundary(limit));
    html! { (shown) @if !rest.is_empty() { span.muted { "… and " (number(rest.len() as u64)) " more bytes" } } }
}

/// [`clipped`] text, with a link to the `whole` if it is cut.
pub(crate) fn excerpt(text: &str, limit: usize, whole: &str) -> Markup {
    html! { (clipped(text, limit)) @if text.len() > limit { " " a.whole href=(whole) { "Show all" } } }
}

/// A name, an id or a key, which shows even if it is empty.
pub(crate) fn name(text: &str, limit: usize) -> Markup {
    html! { @if text.is_empty() { em { "empty" } } @else { (clipped(text, limit)) } }
}

pub(crate) fn progress(job: &JobMonitor) -> Markup {
    html! {
        @if let Some(total) = job.total {
            progress value=(job.processed) max=(total.max(1)) aria-label="Progress" {}
            " " (number(job.processed)) " of " (number(total))
        } @else if job.processed > 0 {
            (number(job.processed)) " done"
        }
        @if job.failures > 0 { ", " span.alarm { (number(job.failures)) " failed" } }
    }
}

/// A table, or `empty` in its place. A heading that starts with `>` is over numbers.
pub(crate) fn table(
    headings: &[&str],
    rows: impl IntoIterator<Item = Markup>,
    empty: &str,
) -> Markup {
    let rows: Vec<_> = rows.into_iter().collect();
    html! {
        @if rows.is_empty() {
            p.card.empty { (empty) }
        } @else {
            div.card.scroll {
                table {
                    thead { tr { @for heading in headings {
                        th.number[heading.starts_with('>')] scope="col" { (heading.trim_start_matches('>')) }
                    } } }
                    tbody { @for row in rows { tr { (row) } } }
                }
            }
        }
    }
}

/// Links to the pages on either side.
pub(crate) fn pager(back: Option<String>, next: Option<String>) -> Markup {
    html! {
        @if back.is_some() || next.is_some() {
            nav.pager aria-label="Pages" {
                @if let Some(href) = back { a.button href=(href) rel="prev" { "← Previous" } }
                @if let Some(href) = next { a.button href=(href) rel="next" { "Next →" } }
            }
        }
    }
}

/// A form that opens one thing by its key.
pub(crate) fn lookup(page: &str, name: &str, field: &str, label: &str) -> Markup {
    html! {
        form.filters action=(page) autocomplete="off" {
            input type="hidden" name="name" value=(name);
            label { (label) input name=(field) required; }
            button { "Open" }
        }
    }
}
