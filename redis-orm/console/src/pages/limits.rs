//! Limits, with their use.

use maud::{Markup, html};
use redis_orm::{Db, LimitInfo, LimitUse};

use super::State;
use crate::chrome::{Page, Section};
use crate::widgets::{CELL, clipped, table};
use crate::wording::{allowance, limit_jobs, limit_name, number};

pub(super) async fn page(state: State) -> Page {
    let surveyed = state.survey(survey(state.db.clone())).await?;
    let body = html! {
        h1 { "Limits" }
        div #limits data-live { (surveyed.part) }
    };
    state.page(Section::Limits, "Limits", body)
}

async fn survey(db: Db) -> Page {
    let limits = db.workflows().limits().await?;
    Ok(html! {
        @for info in &limits { (limit(info)) }
        @if limits.is_empty() { p.card.empty { "No workflow here has a limit." } }
    })
}

fn limit(info: &LimitInfo) -> Markup {
    let row = |used: &LimitUse| {
        html! {
            td.code { @if used.key.is_empty() { em.muted { "none" } } @else { (clipped(&used.key, CELL)) } }
            td.whole { (share(used.running, info.limit.concurrent)) }
            td.whole { @if info.limit.rate.is_some() { (share(used.begun, info.limit.rate)) } }
            td.number.alarm[used.waiting > 0] { (number(used.waiting)) }
        }
    };
    html! {
        h2 { (limit_name(info)) }
        dl.facts {
            div { dt { "Allows, for each key" } dd { (allowance(&info.limit)) } }
            @if info.limit.name.is_some() { div { dt { "Shared by all scopes, and here by" } dd { (limit_jobs(info)) } } }
        }
        (table(&["Busiest keys", "Running", "Begun in the period", ">Waiting"], info.busiest.iter().map(row), "It is not in use."))
    }
}

fn share(used: u64, most: Option<u32>) -> Markup {
    html! {
        @if let Some(most) = most {
            progress value=(used) max=(most) aria-label="In use" {} " " (number(used)) " of " (number(most))
        } @else { (number(used)) }
    }
}
