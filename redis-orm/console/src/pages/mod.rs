//! The pages, and the paths that they are at.

mod caches;
mod job;
mod overview;
mod run;
mod runs;
mod tables;

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{FromRequestParts, OriginalUri, Query, RawPathParams};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::Redirect;
use axum::routing::{get, post};
use maud::Markup;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use redis_orm::Db;
use serde::Deserialize;

use crate::chrome::{self, Page, Section};
use crate::graph::Layouts;

/// The rows of one page of a listing.
const ROWS: usize = 50;

#[derive(Clone)]
struct Shared {
    db: Db,
    layouts: Arc<Layouts>,
}

/// What a page is about: the dashboard's `Db`, or the scope in it that the path names.
struct State {
    db: Db,
    scope: Option<String>,
    layouts: Arc<Layouts>,
}

impl FromRequestParts<Shared> for State {
    type Rejection = RawPathParamsRejection;

    async fn from_request_parts(
        parts: &mut Parts,
        shared: &Shared,
    ) -> Result<Self, Self::Rejection> {
        let parameters = RawPathParams::from_request_parts(parts, shared).await?;
        let scope = parameters
            .iter()
            .find(|(name, _)| *name == "dashboard_scope");
        let scope = scope.map(|(_, name)| name.strip_prefix('@').unwrap_or(name).to_owned());
        Ok(Self {
            db: scope
                .as_ref()
                .map_or(shared.db.clone(), |name| shared.db.scope(name)),
            scope,
            layouts: shared.layouts.clone(),
        })
    }
}

impl State {
    fn page(&self, section: Section, title: &str, body: Markup) -> Page {
        Ok(chrome::page(
            Some((section, self.scope.as_deref())),
            title,
            body,
        ))
    }
}

pub(crate) fn routes(db: Db) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(CONTENT_TYPE, kind)], text) })
    };
    let pages = Router::new()
        .route("/scope", get(change_scope))
        .route("/overview", get(overview::page))
        .route("/runs", get(runs::page))
        .route("/run", get(run::page))
        .route("/stop", post(run::stop))
        .route("/resume", post(run::resume))
        .route("/tables", get(tables::all))
        .route("/table", get(tables::records))
        .route("/record", get(tables::record))
        .route("/caches", get(caches::all))
        .route("/cache", get(caches::entries))
        .route("/entry", get(caches::entry))
        .route("/drop", post(caches::drop_entry))
        .route(
            "/style.css",
            asset("text/css", include_str!("../assets/style.css")),
        )
        .route(
            "/live.js",
            asset("text/javascript", include_str!("../assets/live.js")),
        )
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("../assets/icon.svg")),
        );
    let shared = Shared {
        db,
        layouts: Arc::default(),
    };
    pages
        .clone()
        .route("/", get(enter))
        .nest("/in/{dashboard_scope}", pages)
        .with_state(shared)
}

/// Leads from the path that the dashboard is mounted at, with or without a last slash, to its first page.
async fn enter(OriginalUri(whole): OriginalUri) -> Redirect {
    match whole.path().rsplit('/').next() {
        Some("") | None => Redirect::to("overview"),
        Some(mount) => Redirect::to(&format!("./{mount}/overview")),
    }
}

#[derive(Deserialize)]
struct Change {
    name: String,
    section: Section,
}

/// The `@` keeps a scope that is named `..` from being a step up.
async fn change_scope(state: State, Query(Change { name, section }): Query<Change>) -> Redirect {
    let top = if state.scope.is_some() { "../../" } else { "" };
    Redirect::to(
        &match utf8_percent_encode(&name, NON_ALPHANUMERIC).to_string() {
            name if name.is_empty() => format!("{top}{}", section.path()),
            name => format!("{top}in/@{name}/{}", section.path()),
        },
    )
}
