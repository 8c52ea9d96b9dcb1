//! The pages that say what went wrong.

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use maud::html;
use redis_orm::{Db, Error};

use crate::chrome;
use crate::place::Place;

/// A page that could not be made, or an action that failed.
pub(crate) struct Problem(Error);

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl Problem {
    pub(crate) fn status(&self) -> StatusCode {
        match &self.0 {
            Error::NotFound { .. } => StatusCode::NOT_FOUND,
            Error::Parse { .. } | Error::TooLarge { .. } => StatusCode::BAD_REQUEST,
            Error::Refused { .. } => StatusCode::CONFLICT,
            error if error.is_outage() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    pub(crate) fn message(&self) -> String {
        self.0.to_string()
    }
}

impl IntoResponse for Problem {
    /// Plain text, as `axum`'s own refusals are. [`in_place`] makes a page of both kinds.
    fn into_response(self) -> Response {
        (self.status(), self.message()).into_response()
    }
}

/// Gives a request its [`Place`], and turns an error in plain text into a page in that place.
pub(crate) async fn in_place(State(db): State<Db>, mut request: Request, next: Next) -> Response {
    let (place, only_reads) = (
        Place::new(db, request.uri().path()),
        request.method().is_safe(),
    );
    request.extensions_mut().insert(place.clone());
    let response = next.run(request).await;
    let (status, kind) = (
        response.status(),
        response.headers().get(header::CONTENT_TYPE),
    );
    if status < StatusCode::BAD_REQUEST
        || kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
    {
        return response;
    }
    let message = to_bytes(response.into_body(), usize::MAX)
        .await
        .unwrap_or_default();
    let is_outage = status == StatusCode::SERVICE_UNAVAILABLE;
    let title = match status {
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::CONFLICT | StatusCode::METHOD_NOT_ALLOWED => "That cannot be done",
        _ if is_outage => "Redis is out of reach",
        _ if status.is_client_error() => "That cannot be read",
        _ => "Something went wrong",
    };
    let body = html! {
        h1 { (title) }
        p #problem .notice.failed data-retry[is_outage && only_reads] {
            @if message.is_empty() { "The dashboard has no such page." } @else { (String::from_utf8_lossy(&message)) }
        }
        @if is_outage && only_reads { p.muted { "This page comes back by itself when Redis does." } }
        p.filters {
            button #back type="button" { "← Back" }
            @if is_outage && only_reads { a.button href="" { "Try again" } }
        }
    };
    (status, chrome::page(&place, None, title, body)).into_response()
}
