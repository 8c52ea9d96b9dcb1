//! Caches and their entries.

use axum::Form;
use axum::extract::Query;
use axum::response::Redirect;
use maud::{Markup, html};
use redis_orm::{EntryInfo, Error, StoredCache};
use serde::Deserialize;

use super::State;
use crate::chrome::{Page, Section};
use crate::paging::Paging;
use crate::problem::Problem;
use crate::typed;
use crate::widgets::{self, CELL, clipped, lifetime, lookup, table, url};
use crate::wording::number;

#[derive(Deserialize)]
pub(super) struct Listing {
    name: String,
    /// The key that an action has just dropped, or found to be gone.
    dropped: Option<String>,
    gone: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct One {
    name: String,
    key: String,
}

#[derive(Deserialize)]
pub(super) struct Tag {
    tag: String,
    value: String,
}

/// The tag that an action has just dropped, or found on no entry.
#[derive(Deserialize)]
pub(super) struct DroppedTag {
    dropped: Option<String>,
    unused: Option<String>,
}

pub(super) async fn all(state: State, Query(tag): Query<DroppedTag>) -> Page {
    let row = |name: String| html! { td { a href=(url("cache", &[("name", &name)])) { (name) } } };
    let body = html! {
        div.toolbar {
            h1 { "Caches" }
            form.filters method="post" action="drop-tag" autocomplete="off" {
                label { "Tag" input name="tag" placeholder="org" required; }
                label { "Value" input name="value" placeholder="7"; }
                button #drop-tag { "Drop its entries" }
            }
        }
        @if let Some(tag) = tag.dropped { p.notice.succeeded role="status" data-once="dropped" { "Dropped every entry with the tag " span.code { (clipped(&tag, CELL)) } "." } }
        @if let Some(tag) = tag.unused { p.notice role="status" data-once="unused" { "No entry has the tag " span.code { (clipped(&tag, CELL)) } "." } }
        (table(&["Cache"], state.db.cache_names().await?.into_iter().map(row), "No cache has entries here."))
    };
    state.page(Section::Caches, "Caches", body)
}

pub(super) async fn drop_tag(
    state: State,
    Form(Tag { tag, value }): Form<Tag>,
) -> Result<Redirect, Problem> {
    let dropped = typed::invalidate_tag(&state.db, tag.trim(), &value).await?;
    let notice = (
        if dropped { "dropped" } else { "unused" },
        &*format!("{tag} {value}"),
    );
    Ok(Redirect::to(&url("caches", &[notice])))
}

pub(super) async fn entries(
    state: State,
    Query(Listing {
        name,
        dropped,
        gone,
    }): Query<Listing>,
    Query(paging): Query<Paging>,
) -> Page {
    let listing = listing(state.db.stored_cache(&name), name.clone(), paging);
    let surveyed = state.survey(listing).await?;
    let body = html! {
        div.toolbar { h1 { a href="caches" { "Caches" } " / " (name) } (lookup("entry", &name, "key", "Key")) }
        @if let Some(key) = dropped { p.notice.succeeded role="status" data-once="dropped" { "Dropped " span.code { (clipped(&key, CELL)) } "." } }
        @if let Some(key) = gone { p.notice role="status" data-once="gone" { span.code { (clipped(&key, CELL)) } " was gone already." } }
        (surveyed.once("entries"))
    };
    state.page(Section::Caches, &name, body)
}

async fn listing(cache: StoredCache, name: String, paging: Paging) -> Page {
    let page = typed::entries(&cache, paging.after()).await?;
    let row = |entry: &EntryInfo| {
        html! {
            td { (key_link(&name, &entry.key)) }
            td { (entry.state) }
            td { (lifetime(entry.ttl_ms)) }
            td.number { (drop_button(&name, entry, &paging)) }
        }
    };
    Ok(html! {
        (table(&["Key", "Holds", "Expires", ">Action"], page.rows.iter().map(row), "There are no more entries."))
        (paging.links("cache", &[("name", &name)], page.next.as_deref()))
    })
}

fn key_link(name: &str, key: &str) -> Markup {
    html! { a.code href=(url("entry", &[("name", name), ("key", key)])) { (widgets::name(key, CELL)) } }
}

pub(super) async fn elements(
    state: State,
    Query(One { name, key }): Query<One>,
    Query(paging): Query<Paging>,
) -> Page {
    let cache = state.db.stored_cache(&name);
    let page = cache.elements(&key, paging.after()).await?;
    let row = |element: &EntryInfo| {
        html! {
            td { (key_link(&name, &element.key)) }
            @match &element.value {
                Some(value) => td.text.code { (clipped(&value.to_string(), CELL)) },
                None => td.muted { (element.state) },
            }
        }
    };
    let body = html! {
        h1 { a href="caches" { "Caches" } " / " a href=(url("cache", &[("name", &name)])) { (name) } " / " (key_link(&name, &key)) " / elements" }
        (table(&["Key", "Value"], page.rows.iter().map(row), "There are no more elements."))
        (paging.links("elements", &[("name", &name), ("key", &key)], page.next.as_deref()))
    };
    state.page(Section::Caches, &format!("{name} {key}"), body)
}

pub(super) async fn entry(state: State, Query(One { name, key }): Query<One>) -> Page {
    let entry = typed::entry(&state.db.stored_cache(&name), &key).await?;
    let entry = entry.ok_or_else(|| Error::not_found(&name, key))?;
    let body = html! {
        div.toolbar {
            h1 { a href="caches" { "Caches" } " / " a href=(url("cache", &[("name", &name)])) { (name) } " / " (entry.key) }
            (drop_button(&name, &entry, &Paging::default()))
        }
        dl.facts {
            div { dt { "Holds" } dd { (entry.state) } }
            div { dt { "Expires" } dd { (lifetime(entry.ttl_ms)) } }
            @if let Some((shown, all)) = entry.excerpt() {
                div { dt { "Elements shown" } dd { (number(shown as u64)) " of " (number(all as u64)) ". " a href=(url("elements", &[("name", &name), ("key", &entry.key)])) { "Page through all" } } }
            }
        }
        @if let Some(value) = &entry.value { pre.card { (format!("{value:#}")) } }
    };
    state.page(Section::Caches, &format!("{name} {}", entry.key), body)
}

/// An element cannot be dropped by itself, so its button names its list.
fn drop_button(name: &str, entry: &EntryInfo, paging: &Paging) -> Markup {
    let key = entry.element_of.as_ref().unwrap_or(&entry.key);
    html! {
        form method="post" action=(url("drop", &paging.parameters())) {
            input type="hidden" name="name" value=(name);
            @if entry.element_of.is_some() {
                button name="key" value=(key) { "Drop the whole list of " (clipped(key, CELL)) }
            } @else {
                button name="key" value=(key) aria-label={ "Drop " (key) } { "Drop" }
            }
        }
    }
}

/// Drops exactly the key that a page showed, and leads back to that page of the listing.
pub(super) async fn drop_entry(
    state: State,
    Query(paging): Query<Paging>,
    Form(One { name, key }): Form<One>,
) -> Result<Redirect, Problem> {
    let dropped = state.db.stored_cache(&name).invalidate(&key).await?;
    let notice = [
        ("name", &*name),
        (if dropped { "dropped" } else { "gone" }, &key),
    ];
    Ok(Redirect::to(&url(
        "cache",
        &[notice, paging.parameters()].concat(),
    )))
}
