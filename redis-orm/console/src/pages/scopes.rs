//! Choosing a scope.

use std::slice::from_ref;

use axum::extract::Query;
use axum::response::Redirect;
use maud::html;
use serde::Deserialize;

use super::State;
use crate::chrome::{Page, Section};
use crate::place::Place;
use crate::widgets::{CELL, name, table};
use crate::wording::number;

/// The most scopes that are listed. Any other is opened by its name.
const LISTED: usize = 500;

#[derive(Deserialize)]
pub(super) struct Named {
    name: String,
}

pub(super) async fn page(state: State) -> Page {
    let surveyed = state.survey(listing(state.place.clone())).await?;
    let body = html! {
        div.toolbar {
            h1 { "Scopes" }
            form.filters action="scope" autocomplete="off" {
                label { "Name" input name="name" required; }
                button { "Open" }
            }
        }
        (surveyed.once("scopes"))
    };
    state.page(Section::Scopes, "Scopes", body)
}

async fn listing(place: Place) -> Page {
    let scopes = place.db().scopes().await?;
    let row = |scope: &String| html! { td { a.code href=(place.inside(from_ref(scope), "overview")) { (name(scope, CELL)) } } };
    Ok(html! {
        @if scopes.len() > LISTED { p.muted { "The first " (LISTED) " of " (number(scopes.len() as u64)) ". Open any other by its name." } }
        (table(&["Scope"], scopes.iter().take(LISTED).map(row), "No scope here holds anything."))
    })
}

pub(super) async fn open(state: State, Query(Named { name }): Query<Named>) -> Redirect {
    Redirect::to(&state.place.inside(&[name.trim().to_owned()], "overview"))
}
