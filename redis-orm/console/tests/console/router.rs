use axum::Router;
use axum::body::{Body, to_bytes};
use axum::http::{Request, StatusCode};
use redis_orm::prelude::*;
use redis_orm_console::Dashboard;
use testkit::{Bed, Server};
use tower::ServiceExt;

use crate::data::{Herds, Sheep};
use crate::{HOSTILE, failed_run, store_hostile_text};

/// The status, and the body or else where it redirects to.
async fn send(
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

async fn get(app: &Router, uri: &str) -> (StatusCode, String) {
    send(app, uri, None, &[]).await
}

#[tokio::test]
async fn every_link_works_under_any_path_and_stored_text_stays_text() {
    let (bed, _) = failed_run(HOSTILE).await;
    store_hostile_text(&bed.db).await;
    let app = Router::new().nest_service("/a/b", Dashboard::new(bed.db.clone()).router());
    assert_eq!(get(&app, "/a/b").await.1, "./b/overview");

    let (mut links, mut visited, mut hostile) = (
        vec!["overview".to_owned()],
        0,
        std::collections::BTreeSet::new(),
    );
    while let Some(link) = links.get(visited).cloned() {
        visited += 1;
        let (status, page) = get(&app, &format!("/a/b/{link}")).await;
        assert_eq!(status, StatusCode::OK, "{link}: {page}");
        assert!(!page.contains("<script>alert"), "{link}");
        if page.contains("&lt;script&gt;alert") {
            hostile.insert(link.split('?').next().unwrap().to_owned());
        }
        for found in ["href=\"", "src=\""]
            .iter()
            .flat_map(|attribute| page.split(attribute).skip(1))
        {
            let found = found
                .split(['"', '#'])
                .next()
                .unwrap()
                .replace("&amp;", "&");
            if !found.is_empty() && !links.contains(&found) && links.len() < 1000 {
                links.push(found);
            }
        }
    }
    assert!(
        hostile
            .iter()
            .eq(["cache", "caches", "entry", "record", "run", "runs", "table"]),
        "{hostile:?}"
    );
}

#[tokio::test]
async fn a_mount_with_a_last_slash_leads_to_the_overview() {
    let dashboard = Dashboard::new(Bed::new().await.db).router();
    assert_eq!(get(&dashboard, "/").await.1, "overview");
    assert_eq!(
        get(&Router::new().nest_service("/admin", dashboard), "/admin/")
            .await
            .1,
        "overview"
    );
}

#[tokio::test]
async fn a_scope_is_entered_and_left_by_its_name() {
    let db = Bed::new().await.db;
    crate::shop::stock(&db.scope("../a b")).await.unwrap();
    let app = Router::new().nest_service("/{tenant}", Dashboard::new(db).router());
    let inside = get(&app, "/x/scope?section=tables&name=..%2Fa+b").await.1;
    assert_eq!(inside, "in/@%2E%2E%2Fa%20b/tables");
    assert!(
        get(&app, &format!("/x/{inside}"))
            .await
            .1
            .contains("Customer")
    );
    assert!(get(&app, "/x/tables").await.1.contains("No table"));
    assert_eq!(
        get(&app, "/x/in/@a/scope?section=runs&name=").await.1,
        "../../runs"
    );
}

#[tokio::test]
async fn an_action_must_be_a_post_from_the_same_origin() {
    let (bed, run) = failed_run("north").await;
    let (app, form) = (
        Dashboard::new(bed.db.clone()).router(),
        format!("id={}", run.id()),
    );
    assert_eq!(
        get(&app, &format!("/resume?{form}")).await.0,
        StatusCode::METHOD_NOT_ALLOWED
    );
    let foreign: [&[(&str, &str)]; 4] = [
        &[],
        &[("origin", "http://localhost:8080")],
        &[("origin", "null")],
        &[("sec-fetch-site", "same-site")],
    ];
    for headers in foreign {
        assert_eq!(
            send(&app, "/resume", Some(&form), headers).await.0,
            StatusCode::FORBIDDEN
        );
    }
    assert_eq!(run.status().await.unwrap(), RunStatus::Failed);

    assert_eq!(
        send(
            &app,
            "/resume",
            Some(&form),
            &[("origin", "http://localhost:7070")]
        )
        .await
        .1,
        format!("run?{form}")
    );
    assert_eq!(run.wait().await.unwrap().status, RunStatus::Finished);
    send(
        &app,
        "/drop",
        Some("name=Price&key=1"),
        &[("sec-fetch-site", "same-origin")],
    )
    .await;
    assert_eq!(
        get(&app, "/entry?name=Price&key=1").await.0,
        StatusCode::NOT_FOUND
    );
}

#[tokio::test]
async fn an_unknown_host_or_a_wrong_token_is_refused() {
    let db = Bed::new().await.db;
    let app = Dashboard::new(db.clone()).host("ops.example").router();
    for (host, status) in [
        ("OPS.example:8", 200),
        ("127.0.0.1", 200),
        ("[::1]:7070", 200),
        ("other.example", 421),
        ("localhost.example", 421),
    ] {
        assert_eq!(
            send(&app, "/overview", None, &[("host", host)]).await.0,
            status,
            "{host}"
        );
    }
    let app = Dashboard::new(db).token("secret").router();
    // In Base64, ":secret" and ":secre".
    for (login, status) in [
        ("Basic OnNlY3JldA==", 200),
        ("Basic OnNlY3Jl", 401),
        ("", 401),
    ] {
        assert_eq!(
            send(&app, "/overview", None, &[("authorization", login)])
                .await
                .0,
            status,
            "{login}"
        );
    }
}

#[tokio::test]
async fn a_bad_address_or_a_dead_server_gets_a_page_that_says_so() {
    let mut server = Server::start();
    let app = Dashboard::new(server.connect().await).router();
    let mistakes = [
        ("/run?id=7", 400, "run id"),
        ("/runs?status=done", 400, "run status"),
        ("/runs?workflow=X", 404, "was not found"),
        ("/table?name=X", 404, "was not found"),
        ("/cache?name=X&after=x", 400, "cursor"),
    ];
    for (uri, expected, message) in mistakes {
        let (status, page) = get(&app, uri).await;
        assert!(
            status == expected && page.contains(message),
            "{uri}: {status} {page}"
        );
    }
    server.kill();
    let (status, page) = get(&app, "/overview").await;
    assert!(status == 503 && page.contains("Redis is out of reach"));
}

#[tokio::test]
async fn a_long_list_says_how_much_of_it_is_shown() {
    let bed = Bed::new().await;
    bed.db.cache::<Sheep>(Herds).list(1000).await.unwrap();
    let app = Dashboard::new(bed.db.clone()).router();
    let (_, page) = get(&app, "/entry?name=Sheep&key=1000").await;
    assert!(page.contains("200 of 1,000"), "{page}");
}
