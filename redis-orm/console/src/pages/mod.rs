//! The pages, and the paths that they are at.

mod caches;
mod job;
mod overview;
mod run;
mod runs;
mod scopes;
mod tables;
mod value;

use std::sync::Arc;

use axum::extract::rejection::ExtensionRejection;
use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use maud::Markup;
use redis_orm::Db;

use crate::chrome::{self, Page, Section};
use crate::graph::Layouts;
use crate::place::Place;
use crate::problem;

/// The rows of one page of a listing.
const ROWS: usize = 50;

/// What a page is about: the dashboard's `Db`, or the scope in it that the path names.
struct State {
    db: Db,
    place: Place,
    layouts: Arc<Layouts>,
}

impl FromRequestParts<Arc<Layouts>> for State {
    type Rejection = ExtensionRejection;

    async fn from_request_parts(
        parts: &mut Parts,
        layouts: &Arc<Layouts>,
    ) -> Result<Self, Self::Rejection> {
        let Extension(place) = Extension::<Place>::from_request_parts(parts, layouts).await?;
        Ok(Self {
            db: place.db(),
            place,
            layouts: layouts.clone(),
        })
    }
}

impl State {
    fn page(&self, section: Section, title: &str, body: Markup) -> Page {
        Ok(chrome::page(&self.place, Some(section), title, body))
    }
}

pub(crate) fn routes(db: Db) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(CONTENT_TYPE, kind)], text) })
    };
    let pages = Router::new()
        .route("/scopes", get(scopes::page))
        .route("/scope", get(scopes::open))
        .route("/overview", get(overview::page))
        .route("/runs", get(runs::page))
        .route("/run", get(run::page))
        .route("/value", get(value::page))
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
            "/forms.js",
            asset("text/javascript", include_str!("../assets/forms.js")),
        )
        .route(
            "/icon.svg",
            asset("image/svg+xml", include_str!("../assets/icon.svg")),
        );
    pages
        .clone()
        .route("/", get(enter))
        .nest("/in/{dashboard_scope}", pages)
        .with_state(Arc::default())
        .layer(middleware::from_fn_with_state(db, problem::in_place))
}

/// Leads from the path that the dashboard is mounted at, with or without a last slash, to its first page.
async fn enter(OriginalUri(whole): OriginalUri) -> Redirect {
    match whole.path().rsplit('/').next() {
        Some("") | None => Redirect::to("overview"),
        Some(mount) => Redirect::to(&format!("./{mount}/overview")),
    }
}
