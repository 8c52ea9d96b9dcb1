//! Caches and their entries.

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use redis_orm::{EntryInfo, Error};
use serde::Deserialize;

use super::State;
use crate::chrome::{Page, Problem, Section};
use crate::typed;
use crate::widgets::{BLOCK, CELL, clipped, lifetime, lookup, number, pager, table, url};

#[derive(Deserialize)]
pub(super) struct Listing {
    name: String,
    after: Option<String>,
    dropped: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct One {
    name: String,
    key: String,
}

pub(super) async fn all(state: State) -> Page {
    let row = |name: String| html! { td { a href=(url("cache", &[("name", &name)])) { (name) } } };
    let body = html! {
        h1 { "Caches" }
        (table(&["Cache"], state.db.cache_names().await?.into_iter().map(row), "No cache has entries here."))
    };
    state.page(Section::Caches, "Caches", body)
}

pub(super) async fn entries(
    state: State,
    Query(Listing {
        name,
        after,
        dropped,
    }): Query<Listing>,
) -> Page {
    let page = state.db.stored_cache(&name).page(after.as_deref()).await?;
    let row = |entry: &EntryInfo| {
        html! {
            td { a.code href=(url("entry", &[("name", &name), ("key", &entry.key)])) { (clipped(&entry.key, CELL)) } }
            td { (entry.state) }
            td { (lifetime(entry.ttl_ms)) }
            td.number { (drop_button(&name, &entry.key)) }
        }
    };
    let empty = if page.next.is_some() {
        "There are no entries in this part of the keyspace. Go on to the next."
    } else {
        "There are no entries."
    };
    let body = html! {
        div.toolbar { h1 { a href="caches" { "Caches" } " / " (name) } (lookup("entry", &name, "key", "Key")) }
        @if let Some(key) = dropped { p.notice.succeeded role="status" { "Dropped " span.code { (clipped(&key, CELL)) } "." } }
        (table(&["Key", "Holds", "Expires", ">Action"], page.rows.iter().map(row), empty))
        (pager(after.map(|_| ("First", url("cache", &[("name", &name)]))), page.next.as_ref().map(|next| url("cache", &[("name", &name), ("after", next)]))))
    };
    state.page(Section::Caches, &name, body)
}

pub(super) async fn entry(state: State, Query(One { name, key }): Query<One>) -> Page {
    let entry = typed::entry(&state.db.stored_cache(&name), &key).await?;
    let entry = entry.ok_or_else(|| Error::not_found(&name, key))?;
    let body = html! {
        div.toolbar {
            h1 { a href="caches" { "Caches" } " / " a href=(url("cache", &[("name", &name)])) { (name) } " / " (entry.key) }
            (drop_button(&name, &entry.key))
        }
        dl.facts {
            div { dt { "Holds" } dd { (entry.state) } }
            div { dt { "Expires" } dd { (lifetime(entry.ttl_ms)) } }
            @if let Some((shown, all)) = entry.excerpt() {
                div { dt { "Elements shown" } dd { (number(shown as u64)) " of " (number(all as u64)) } }
            }
        }
        @if let Some(value) = &entry.value { pre.card { (clipped(&format!("{value:#}"), BLOCK)) } }
    };
    state.page(Section::Caches, &format!("{name} {}", entry.key), body)
}

fn drop_button(name: &str, key: &str) -> Markup {
    html! {
        form method="post" action="drop" {
            input type="hidden" name="name" value=(name);
            button name="key" value=(key) aria-label={ "Drop " (key) } { "Drop" }
        }
    }
}

pub(super) async fn drop_entry(
    state: State,
    Form(One { name, key }): Form<One>,
) -> Result<Redirect, Problem> {
    if !typed::invalidate(&state.db.stored_cache(&name), &key).await? {
        return Err(Error::not_found(name, key).into());
    }
    Ok(Redirect::to(&url(
        "cache",
        &[("name", &name), ("dropped", &key)],
    )))
}
