//! Errors as responses.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use redis_orm::Error;
use serde_json::json;

/// What a handler gives.
pub type Reply<T> = Result<T, Failure>;

pub struct Failure(StatusCode, String);

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self(status, message.into())
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no such {what}"))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match &error {
            // The library's messages for these advise a programmer, so callers get our own.
            Error::Exists { id, .. } => return Self::conflict(format!("{id} exists already")),
            Error::Unique { field, .. } => return Self::conflict(format!("that {field} is taken")),
            Error::Conflict { .. } => return Self::conflict("it has just changed; try again"),

            Error::Parse { .. } => StatusCode::BAD_REQUEST,
            Error::NotFound { .. } => StatusCode::NOT_FOUND,
            Error::Referenced { .. } | Error::Refused { .. } => StatusCode::CONFLICT,
            Error::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Error::Invalid { .. } | Error::Dangling { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            // Nothing was changed, so the caller may repeat the request.
            Error::Unavailable { .. } | Error::Full { .. } => StatusCode::SERVICE_UNAVAILABLE,
            // The change may have been made, so the caller should look before repeating it.
            Error::Indeterminate { .. } => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        if status.is_client_error() {
            return Self::new(status, error.to_string());
        }
        // These errors may name our servers, so only the log has them.
        eprintln!("a request failed: {error:?}");
        Self::new(status, status.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}
