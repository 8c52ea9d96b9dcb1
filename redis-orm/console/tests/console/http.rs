//! Asking the dashboard's router.

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use testkit::eventually;
use tower::ServiceExt;

/// The status, and the body or else where it redirects to.
pub async fn send(
    app: &Router,
    uri: &str,
    form: Option<&str>,
    headers: &[(&str, &str)],
) -> (StatusCode, String) {
    let mut request =
        Request::builder()
            .uri(uri)
            .method(if form.is_some() { "POST" } else { "GET" });
    let defaults = [
        ("host", "localhost:7070"),
        ("content-type", "application/x-www-form-urlencoded"),
    ];
    for (name, value) in headers.iter().chain(
        defaults
            .iter()
            .filter(|(name, _)| !headers.iter().any(|given| given.0 == *name)),
    ) {
        request = request.header(*name, *value);
    }
    let response = app
        .clone()
        .oneshot(
            request
                .body(Body::from(form.unwrap_or_default().to_owned()))
                .unwrap(),
        )
        .await
        .unwrap();
    let (status, location) = (
        response.status(),
        response
            .headers()
            .get("location")
            .map(|to| to.to_str().unwrap().to_owned()),
    );
    let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
    (
        status,
        location.unwrap_or_else(|| String::from_utf8(body.into()).unwrap()),
    )
}

/// A page, once what it looks for in the background has been found.
pub async fn get(app: &Router, uri: &str) -> (StatusCode, String) {
    let mut answer = Default::default();
    eventually(uri, async || {
        answer = send(app, uri, None, &[]).await;
        !answer.1.contains("data-unanswered")
    })
    .await;
    answer
}

/// A page, once it has `text`.
pub async fn shows(app: &Router, uri: &str, text: &str) -> String {
    let mut page = String::new();
    eventually(&format!("{uri} shows {text:?}"), async || {
        page = get(app, uri).await.1;
        page.contains(text)
    })
    .await;
    page
}

/// Sends a form from one of the dashboard's own pages.
pub async fn post(app: &Router, uri: &str, form: &str) -> (StatusCode, String) {
    send(app, uri, Some(form), &[("sec-fetch-site", "same-origin")]).await
}

/// The address of a page's link to the `next` or the `prev` page.
pub fn link(page: &str, rel: &str) -> Option<String> {
    let before = page.split_once(&format!(r#"" rel="{rel}""#))?.0;
    Some(format!(
        "/{}",
        before.rsplit_once('"')?.1.replace("&amp;", "&")
    ))
}
