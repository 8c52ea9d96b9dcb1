//! The operator runs the service, and may reach every tenant.

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use constant_time_eq::constant_time_eq;

use crate::failure::{Failure, Reply};
use crate::sessions::bearer;

/// The operator's password.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn from_env() -> anyhow::Result<Self> {
        let token = std::env::var("HELPDESK_TOKEN").unwrap_or_default();
        anyhow::ensure!(
            token.len() >= 16,
            "set HELPDESK_TOKEN to a secret of 16 characters or more"
        );
        Ok(Self(token))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub async fn guard(State(token): State<Token>, request: Request, next: Next) -> Reply<Response> {
    let given = bearer(request.headers()).unwrap_or_default();
    if !constant_time_eq(given.as_bytes(), token.0.as_bytes()) {
        return Err(Failure::new(
            StatusCode::UNAUTHORIZED,
            "give the operator's token",
        ));
    }
    Ok(next.run(request).await)
}
