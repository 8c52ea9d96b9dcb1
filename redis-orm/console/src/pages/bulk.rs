//! Resuming, stopping or deleting all the runs that a filter matches.

use std::time::{Duration, UNIX_EPOCH};

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use redis_orm::Db;
use serde::Deserialize;

use super::State;
use super::runs::Filters;
use crate::chrome::{Page, Section};
use crate::problem::Problem;
use crate::selection::{Action, Selection};
use crate::widgets::url;
use crate::wording::counted;

#[derive(Deserialize)]
pub(super) struct Asked {
    act: Action,
}

#[derive(Deserialize)]
pub(super) struct Confirmed {
    act: Action,
    /// When the runs were counted, in milliseconds since the epoch.
    until: u64,
    count: u64,
}

/// What has just been done, and to how many runs.
#[derive(Deserialize)]
pub(super) struct Done {
    did: Option<Action>,
    changed: Option<u64>,
}

impl Done {
    pub(super) fn notice(&self) -> Markup {
        html! {
            @if let Some((action, changed)) = self.did.zip(self.changed) {
                p.notice.succeeded role="status" data-once="did" { (action.report(changed)) }
            }
        }
    }
}

/// A link to the confirmation of each action that could change a run of this selection.
pub(super) fn buttons(filters: &Filters, selection: &Selection) -> Markup {
    let confirm = url("confirm", &filters.parameters());
    html! {
        div.filters {
            @for action in Action::ALL.into_iter().filter(|action| selection.statuses(*action).count() > 0) {
                a.button id={ (action) "-all" } href={ (confirm) "&act=" (action) } { (action) " all…" }
            }
        }
    }
}

pub(super) async fn confirm(
    state: State,
    Query(filters): Query<Filters>,
    Query(Asked { act }): Query<Asked>,
) -> Page {
    let question = question(state.db.clone(), filters, act);
    let body = state.survey(question).await?.once("question");
    state.page(Section::Runs, &format!("{act} runs"), body)
}

async fn question(db: Db, filters: Filters, action: Action) -> Page {
    let selection = filters.selection()?.so_far();
    let count = selection.batch(&db, action).await?.count().await?;
    let until = selection
        .until
        .and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    Ok(html! {
        h1 { (selection.question(action, count)) "?" }
        p { (action.consequence()) " Runs that are created from now on are left alone." }
        form.filters method="post" action=(url("act", &filters.parameters())) {
            input type="hidden" name="until" value=(until.unwrap_or_default().as_millis());
            input type="hidden" name="count" value=(count);
            button #confirm .primary.danger[action == Action::Delete] name="act" value=(action) disabled[count == 0] { (action) " " (counted(count, "run")) }
            a.button href=(url("runs", &filters.parameters())) { "Cancel" }
        }
    })
}

pub(super) async fn act(
    state: State,
    Query(filters): Query<Filters>,
    Form(Confirmed { act, until, count }): Form<Confirmed>,
) -> Result<Redirect, Problem> {
    let selection = Selection {
        until: Some(UNIX_EPOCH + Duration::from_millis(until)),
        ..filters.selection()?
    };
    // In a task of its own, it is not left half done when the browser or a proxy stops waiting.
    let acting = async move {
        let batch = selection.batch(&state.db, act).await?;
        match batch.objection(count).await? {
            Some(objection) => Err(Problem::refused(objection)),
            None => Ok(batch.apply().await?),
        }
    };
    let changed = (tokio::spawn(acting).await)
        .unwrap_or_else(|panicked| std::panic::resume_unwind(panicked.into_panic()))?;
    let listing = url("runs", &filters.parameters());
    Ok(Redirect::to(&format!(
        "{listing}&did={act}&changed={changed}"
    )))
}
