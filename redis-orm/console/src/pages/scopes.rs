//! Choosing a scope.

use axum::extract::Query;
use axum::response::Redirect;
use maud::html;
use serde::Deserialize;

use super::State;
use crate::chrome::{Page, Section};
use crate::widgets::{CELL, name, number, table};

/// The most scopes that are listed. Any other is opened by its name.
const LISTED: usize = 500;

#[derive(Deserialize)]
pub(super) struct Named {
    name: String,
}

pub(super) async fn page(state: State) -> Page {
    let scopes = state.db.scopes().await?;
    let row = |scope: &String| html! { td { a.code href=(state.place.inside(scope, "overview")) { (name(scope, CELL)) } } };
    let body = html! {
        div.toolbar {
            h1 { "Scopes" }
            form.filters action="scope" autocomplete="off" {
                label { "Name" input name="name" required; }
                button { "Open" }
            }
        }
        @if scopes.len() > LISTED { p.muted { "The first " (LISTED) " of " (number(scopes.len() as u64)) "." } }
        (table(&["Scope"], scopes.iter().take(LISTED).map(row), "No scope here holds anything."))
    };
    state.page(Section::Scopes, "Scopes", body)
}

pub(super) async fn open(state: State, Query(Named { name }): Query<Named>) -> Redirect {
    Redirect::to(&state.place.inside(name.trim(), "overview"))
}
