//! Tables and their records.

use std::collections::BTreeSet;

use axum::extract::Query;
use axum::http::StatusCode;
use maud::{Markup, html};
use redis_orm::{Error, IndexInfo, RecordInfo, StoredTable, TableInfo};
use serde::Deserialize;

use super::{ROWS, State};
use crate::chrome::{Page, Section};
use crate::paging::Paging;
use crate::problem::Problem;
use crate::typed;
use crate::widgets::{self, CELL, clipped, lifetime, lookup, table, url};
use crate::wording::number;

#[derive(Deserialize)]
pub(super) struct Listing {
    name: String,
    /// The index to filter by, unless it is empty.
    #[serde(default)]
    index: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
pub(super) struct One {
    name: String,
    id: String,
}

pub(super) async fn all(state: State) -> Page {
    let row = |info: TableInfo| {
        html! {
            td { a href=(url("table", &[("name", &info.name)])) { (info.name) } }
            td.number { (number(info.records as u64)) }
            td.number { (info.shards) }
            td { (indexes(&info.indexes)) }
        }
    };
    let body = html! {
        h1 { "Tables" }
        (table(&["Table", ">Records", ">Shards", "Indexes"], state.db.tables().await?.into_iter().map(row), "No table has records here."))
    };
    state.page(Section::Tables, "Tables", body)
}

fn indexes(indexes: &[IndexInfo]) -> Markup {
    html! {
        @for index in indexes {
            span.chip.alarm[!index.ready] {
                (index.name)
                @if index.unique { span.muted { " unique" } }
                @if !index.ready { " needs migrate" }
            } " "
        }
    }
}

pub(super) async fn records(
    state: State,
    Query(listing): Query<Listing>,
    Query(paging): Query<Paging>,
) -> Result<(StatusCode, Markup), Problem> {
    let (name, stored) = (&listing.name, state.db.stored_table(&listing.name).await?);
    let info = stored.info().await?;
    let (code, rows) = Problem::under_its_form(rows(&stored, &listing, &paging).await)?;
    let searchable = BTreeSet::from_iter(info.indexes.iter().map(|index| &index.name));
    let body = html! {
        div.toolbar { h1 { a href="tables" { "Tables" } " / " (name) } (lookup("record", name, "id", "Id or unique value")) }
        dl.facts {
            div { dt { "Records" } dd { (number(info.records as u64)) } }
            @if !info.indexes.is_empty() { div { dt { "Indexes" } dd { (indexes(&info.indexes)) } } }
        }
        @if !searchable.is_empty() {
            div.toolbar { form.filters action="table" autocomplete="off" {
                input type="hidden" name="name" value=(name);
                label { "Field" select name="index" {
                    option value="" { "no filter" }
                    @for index in searchable { option value=(index) selected[*index == listing.index] { (index) } }
                } }
                label { "Value" input name="value" value=(listing.value); }
                button { "Filter" }
            } }
        }
        (rows)
    };
    Ok((code, state.page(Section::Tables, name, body)?))
}

async fn rows(stored: &StoredTable, listing: &Listing, paging: &Paging) -> Page {
    let Listing { name, index, value } = listing;
    let (page, empty) = match index.as_str() {
        "" => (
            stored.page(paging.after(), ROWS).await?,
            "There are no more records.",
        ),
        index => (
            typed::matches(stored, index, value, paging.after(), ROWS).await?,
            "No record matches.",
        ),
    };
    let fields = Vec::from_iter(field_names(&page.rows));
    let row = |record: &RecordInfo| {
        html! {
            td { a.code href=(url("record", &[("name", name), ("id", &record.id)])) { (widgets::name(&record.id, CELL)) } }
            @for field in &fields { td { @if let Some(text) = record.fields.get(*field) { (clipped(text, CELL)) } } }
            td.whole.muted { (lifetime(record.ttl_ms)) }
        }
    };
    Ok(html! {
        (table(&[&["Record"], &fields[..], &["Expires"]].concat(), page.rows.iter().map(row), empty))
        (paging.links("table", &[("name", name), ("index", index), ("value", value)], page.next.as_deref()))
    })
}

pub(super) async fn record(state: State, Query(One { name, id }): Query<One>) -> Page {
    let stored = state.db.stored_table(&name).await?;
    let (record, index) = typed::record(&stored, &id)
        .await?
        .ok_or_else(|| Error::not_found(&name, id))?;
    // A `None` is not stored, so its field is known only from other records.
    let others = stored.page(None::<&str>, ROWS).await?.rows;
    let row = |field: &str| {
        html! {
            th scope="row" { (field) }
            td { @if let Some(text) = record.fields.get(field) { div.text.long { (text) } } @else { em.muted { "none" } } }
        }
    };
    let body = html! {
        h1 { a href="tables" { "Tables" } " / " a href=(url("table", &[("name", &name)])) { (name) } " / " (record.id) }
        @if let Some(index) = index { p.notice { "No record has that id. This one has it as its " span.code { (index) } "." } }
        dl.facts { div { dt { "Expires" } dd { (lifetime(record.ttl_ms)) } } }
        (table(&["Field", "Value"], field_names(others.iter().chain([&record])).into_iter().map(row), "It has no fields."))
    };
    state.page(Section::Tables, &format!("{name} {}", record.id), body)
}

fn field_names<'a>(records: impl IntoIterator<Item = &'a RecordInfo>) -> BTreeSet<&'a str> {
    let names = records.into_iter().flat_map(|record| record.fields.keys());
    names.map(String::as_str).collect()
}
