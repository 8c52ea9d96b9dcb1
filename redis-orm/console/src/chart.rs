//! The chart of jobs that finished and failed.

use std::time::Duration;

use maud::{Markup, html};
use redis_orm::Throughput;

use crate::widgets::time;
use crate::wording::{number, span, stamp};

/// The length of one bar's period, and the number of bars.
pub(crate) const PERIODS: (Duration, usize) = (Duration::from_secs(300), 72);

const HEIGHT: f64 = 100.0;

/// The least height of a part that is not empty, so that one failure among a million jobs shows.
const THINNEST: f64 = 2.0;

pub(crate) fn draw(periods: &[Throughput]) -> Markup {
    let sum = |count: fn(&Throughput) -> u64| number(periods.iter().map(count).sum::<u64>());
    let ended = |period: &Throughput| period.jobs.succeeded + period.jobs.failed;
    let most = periods.iter().map(ended).max().unwrap_or(0);
    if most == 0 {
        return html! { p.card.empty { "No job has finished or failed." } };
    }
    let height = |jobs: u64| match jobs {
        0 => 0.0,
        jobs => (jobs as f64 / most as f64 * (HEIGHT - THINNEST)).max(THINNEST),
    };
    html! {
        figure #chart .card {
            figcaption {
                span.badge.finished { (sum(|period| period.jobs.succeeded)) " finished" } " "
                span.badge.failed { (sum(|period| period.jobs.failed)) " failed" } " "
                span.badge { (sum(|period| period.jobs.retried)) " retried" } " "
                span.muted { "Each bar is " (span(PERIODS.0)) ", and the tallest is " (number(most)) "." }
            }
            svg viewBox={ "0 0 " (periods.len()) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label="Jobs that finished and failed, over time" {
                @for (at, period) in periods.iter().enumerate().filter(|(_, period)| ended(period) > 0) {
                    @let (finished, failed) = (height(period.jobs.succeeded), height(period.jobs.failed));
                    g {
                        title { (stamp(period.start)) ": " (number(period.jobs.succeeded)) " finished, " (number(period.jobs.failed)) " failed" }
                        rect.failed x=(at) width="0.8" y=(HEIGHT - failed) height=(failed) {}
                        rect.finished x=(at) width="0.8" y=(HEIGHT - failed - finished) height=(finished) {}
                    }
                }
            }
            div.axis.muted { @if let Some(first) = periods.first() { (time(first.start)) } span { "now" } }
        }
    }
}
