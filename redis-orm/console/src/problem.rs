//! The pages that say what went wrong.

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use redis_orm::{Db, Error};

use crate::chrome::{self, Page};
use crate::place::Place;

/// A page that could not be made, or an action that failed.
#[derive(Clone)]
pub(crate) struct Problem {
    status: StatusCode,
    message: String,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::NotFound { .. } => StatusCode::NOT_FOUND,
            Error::Parse { .. } | Error::TooLarge { .. } | Error::Encode { .. } => {
                StatusCode::BAD_REQUEST
            }
            Error::Refused { .. } => StatusCode::CONFLICT,
            error if error.is_outage() => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let message = error.to_string();
        Self { status, message }
    }
}

impl Problem {
    pub(crate) fn refused(message: String) -> Self {
        let status = StatusCode::CONFLICT;
        Self { status, message }
    }

    /// A listing, or else the mistake in its filter, to be shown under the form where it can be mended.
    pub(crate) fn under_its_form(listing: Page) -> Result<(StatusCode, Markup), Self> {
        match listing {
            Err(Self { status, message }) if status.is_client_error() => {
                Ok((status, html! { p #problem .notice.failed { (message) } }))
            }
            listing => Ok((StatusCode::OK, listing?)),
        }
    }
}

impl IntoResponse for Problem {
    /// Plain text, as `axum`'s own refusals are. [`in_place`] makes a page of both kinds.
    fn into_response(self) -> Response {
        (self.status, self.message).into_response()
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
