//! Who may ask, and what a browser may do with the answer.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use constant_time_eq::constant_time_eq;
use headers::authorization::Basic;
use headers::{Authorization, HeaderMapExt};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Default)]
pub(crate) struct Access {
    pub(crate) hosts: Vec<String>,
    pub(crate) token: Option<String>,
}

pub(crate) async fn check(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match access.refusal(&request) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl Access {
    fn refusal(&self, request: &Request) -> Option<Response> {
        let named = text(request, "host").and_then(|host| host.parse::<Authority>().ok());
        let Some(authority) = named
            .or_else(|| request.uri().authority().cloned())
            .filter(|at| self.answers_at(at.host()))
        else {
            let advice = "The dashboard does not answer at this host name. Allow it with `--host`, or with `Dashboard::host`.";
            return Some((StatusCode::MISDIRECTED_REQUEST, advice).into_response());
        };
        if !self.has_token(request) {
            let challenge = [(
                header::WWW_AUTHENTICATE,
                "Basic realm=\"redis-orm\", charset=\"UTF-8\"",
            )];
            return Some(
                (
                    StatusCode::UNAUTHORIZED,
                    challenge,
                    "Give the dashboard's token as the password.",
                )
                    .into_response(),
            );
        }
        if !request.method().is_safe() && !is_same_origin(request, &authority) {
            return Some(
                (
                    StatusCode::FORBIDDEN,
                    "An action must come from the dashboard's own pages.",
                )
                    .into_response(),
            );
        }
        None
    }

    fn answers_at(&self, host: &str) -> bool {
        let mut names = self.hosts.iter().map(String::as_str).chain(["localhost"]);
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || names.any(|name| name.eq_ignore_ascii_case(host))
    }

    fn has_token(&self, request: &Request) -> bool {
        self.token.as_ref().is_none_or(|token| {
            let login = request.headers().typed_get::<Authorization<Basic>>();
            !token.is_empty()
                && login.is_some_and(|login| {
                    constant_time_eq(login.password().as_bytes(), token.as_bytes())
                })
        })
    }
}

/// Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback, and `Origin` with every POST.
fn is_same_origin(request: &Request, authority: &Authority) -> bool {
    match text(request, "sec-fetch-site") {
        Some(site) => site == "same-origin",
        None => text(request, "origin")
            .and_then(|origin| origin.split_once("://"))
            .is_some_and(|(_, from)| authority == from),
    }
}

fn text<'a>(request: &'a Request, header: &str) -> Option<&'a str> {
    request.headers().get(header)?.to_str().ok()
}
