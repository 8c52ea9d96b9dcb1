//! The pages, and the paths that they are at.

mod bulk;
mod caches;
mod job;
mod limits;
mod overview;
mod queues;
mod run;
mod runs;
mod schedules;
mod scopes;
mod signals;
mod tables;
mod value;

use std::sync::Arc;

use axum::extract::rejection::ExtensionRejection;
use axum::extract::{self, FromRequestParts, OriginalUri, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::{Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Router, middleware};
use maud::Markup;
use redis_orm::Db;
use serde::Deserialize;

use crate::chrome::{self, Page, Section};
use crate::graph::Layouts;
use crate::place::Place;
use crate::problem::{self, Problem};
use crate::surveys::{Surveyed, Surveys};
use crate::widgets::url;

/// The rows of one page of a listing.
const ROWS: usize = 50;

/// What the dashboard keeps from one request to the next.
#[derive(Default)]
struct Shared {
    layouts: Layouts,
    surveys: Surveys,
}

/// What a page is about: the dashboard's `Db`, or the scope in it that the path names.
struct State {
    db: Db,
    place: Place,
    /// The page's scopes, path and query.
    address: String,
    shared: Arc<Shared>,
}

impl FromRequestParts<Arc<Shared>> for State {
    type Rejection = ExtensionRejection;

    async fn from_request_parts(
        parts: &mut Parts,
        shared: &Arc<Shared>,
    ) -> Result<Self, Self::Rejection> {
        let Extension(place) = Extension::<Place>::from_request_parts(parts, shared).await?;
        let db = place.db();
        Ok(Self {
            address: format!("{:?}{}", db.scope_path(), parts.uri),
            db,
            place,
            shared: shared.clone(),
        })
    }
}

impl State {
    fn page(&self, section: Section, title: &str, body: Markup) -> Page {
        Ok(chrome::page(&self.place, Some(section), title, body))
    }

    /// The one part of this page that may take long.
    async fn survey(
        &self,
        work: impl Future<Output = Page> + Send + 'static,
    ) -> Result<Surveyed, Problem> {
        self.shared.surveys.ask(self.address.clone(), work).await
    }
}

/// Whether a page is also about the scopes inside its own.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Reach {
    all_scopes: bool,
}

impl Reach {
    /// A link that keeps this reach.
    fn url(self, page: &str, query: &[(&str, &str)]) -> String {
        let reach = &[("all_scopes", "true")][..usize::from(self.all_scopes)];
        url(page, &[query, reach].concat())
    }
}

pub(crate) fn routes(db: Db) -> Router {
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(CONTENT_TYPE, kind)], text) })
    };
    let shared = Arc::<Shared>::default();
    let pages = Router::new()
        .route("/scopes", get(scopes::page))
        .route("/scope", get(scopes::open))
        .route("/overview", get(overview::page))
        .route("/runs", get(runs::page))
        .route("/run", get(run::page))
        .route("/value", get(value::page))
        .route("/stop", post(run::stop))
        .route("/resume", post(run::resume))
        .route("/signal", post(signals::send))
        .route("/confirm", get(bulk::confirm))
        .route("/act", post(bulk::act))
        .route("/pause", post(queues::pause))
        .route("/unpause", post(queues::unpause))
        .route("/limits", get(limits::page))
        .route("/schedules", get(schedules::page))
        .route("/pause-schedule", post(schedules::pause))
        .route("/unpause-schedule", post(schedules::unpause))
        .route("/run-schedule", post(schedules::run_now))
        .route("/tables", get(tables::all))
        .route("/table", get(tables::records))
        .route("/record", get(tables::record))
        .route("/caches", get(caches::all))
        .route("/cache", get(caches::entries))
        .route("/entry", get(caches::entry))
        .route("/elements", get(caches::elements))
        .route("/drop", post(caches::drop_entry))
        .route("/drop-tag", post(caches::drop_tag))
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
        .with_state(shared.clone())
        .layer(middleware::from_fn_with_state(
            shared,
            forget_after_an_action,
        ))
        .layer(middleware::from_fn_with_state(db, problem::in_place))
}

async fn forget_after_an_action(
    extract::State(shared): extract::State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let only_reads = request.method().is_safe();
    let response = next.run(request).await;
    if !only_reads {
        shared.surveys.forget();
    }
    response
}

/// Leads from the path that the dashboard is mounted at, with or without a last slash, to its first page.
async fn enter(OriginalUri(whole): OriginalUri) -> Redirect {
    match whole.path().rsplit('/').next() {
        Some("") | None => Redirect::to("overview"),
        Some(mount) => Redirect::to(&format!("./{mount}/overview")),
    }
}
