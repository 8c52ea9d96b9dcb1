//! The pages, and the paths that they are at.

mod caches;
mod job;
mod overview;
mod run;
mod runs;
mod tables;

use std::sync::Arc;

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header::CONTENT_TYPE;
use axum::response::Redirect;
use axum::routing::{get, post};
use redis_orm::Db;

use crate::graph::Layouts;

/// The rows of one page of a listing.
const ROWS: usize = 50;

type State = axum::extract::State<Arc<Shared>>;

struct Shared {
    db: Db,
    layouts: Layouts,
}

pub(crate) fn routes(db: Db) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(CONTENT_TYPE, kind)], text) })
    };
    Router::new()
        .route("/", get(enter))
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
        )
        .with_state(Arc::new(Shared {
            db,
            layouts: Layouts::default(),
        }))
}

/// Leads from the path that the dashboard is mounted at, with or without a last slash, to its first page.
async fn enter(OriginalUri(whole): OriginalUri) -> Redirect {
    match whole.path().rsplit('/').next() {
        Some("") | None => Redirect::to("overview"),
        Some(mount) => Redirect::to(&format!("./{mount}/overview")),
    }
}
