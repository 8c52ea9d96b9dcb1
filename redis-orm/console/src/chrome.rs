//! What surrounds every page.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use redis_orm::Error;

pub(crate) type Page = Result<Markup, Problem>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Section {
    Overview,
    Runs,
    Tables,
    Caches,
}

impl Section {
    const ALL: [Self; 4] = [Self::Overview, Self::Runs, Self::Tables, Self::Caches];

    pub(crate) fn path(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Every page is at the same depth and every link is relative, so the dashboard works under any path.
/// `place` is its section, and the scope that it is in.
pub(crate) fn page(place: Option<(Section, Option<&str>)>, title: &str, body: Markup) -> Markup {
    let section = place.map(|(section, _)| section);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · redis-orm" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="style.css";
                script defer src="live.js" {}
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header.top {
                    span.brand { img src="icon.svg" alt="" width="22" height="22"; "redis-orm" }
                    nav aria-label="Sections" {
                        @for item in Section::ALL {
                            a href=(item.path()) aria-current=[(Some(item) == section).then_some("page")] { (format!("{item:?}")) }
                        }
                    }
                    @if let Some((section, scope)) = place {
                        form.scope action="scope" {
                            input type="hidden" name="section" value=(section.path());
                            label { "Scope" input #scope name="name" value=[scope] placeholder="none"; }
                        }
                    }
                }
                p #stale .notice.failed role="status" hidden {}
                main #content { (body) }
            }
        }
    }
}

/// A page that could not be made, or an action that failed.
pub(crate) struct Problem(Error);

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, title) = match &self.0 {
            Error::NotFound { .. } => (StatusCode::NOT_FOUND, "Not found"),
            Error::Parse { .. } | Error::TooLarge { .. } => {
                (StatusCode::BAD_REQUEST, "That cannot be read")
            }
            Error::Refused { .. } => (StatusCode::CONFLICT, "That cannot be done"),
            error if error.is_outage() => {
                (StatusCode::SERVICE_UNAVAILABLE, "Redis is out of reach")
            }
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong"),
        };
        let body = html! {
            h1 { (title) }
            p #problem .notice.failed { (self.0) }
        };
        (status, page(None, title, body)).into_response()
    }
}
