//! Errors as responses.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use redis_orm::Error;

pub struct Failure(pub StatusCode, pub String);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Unique { field, .. } => {
                Self(StatusCode::CONFLICT, format!("that {field} is taken"))
            }
            Error::Invalid { source, .. } => Self(StatusCode::BAD_REQUEST, source.to_string()),
            Error::Parse { .. } | Error::TooLarge { .. } => {
                Self(StatusCode::BAD_REQUEST, error.to_string())
            }
            error => {
                eprintln!("{error}");
                Self(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "try again later".to_owned(),
                )
            }
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
