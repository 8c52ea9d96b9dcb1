//! The dashboard's pages, with a million runs and ten thousand scopes stored. The command makes the same calls.

use anyhow::{Result, ensure};
use axum::body::{Body, to_bytes};
use axum::http::Request;
use redis_orm::prelude::*;
use redis_orm_console::Dashboard;
use tower::ServiceExt;

use super::Stopwatch;
use super::workflows::{Fan, fan_out};
use crate::cache::record::{Made, User};
use crate::model::person::load;
use crate::workflow::Tally;
use crate::workflow::rig::Single;

/// Marks a page whose answer is still being found in the background.
const UNANSWERED: &str = "data-unanswered";

pub async fn run(watch: &Stopwatch<'_>) -> Result<()> {
    let db = watch.server.connect().await;
    let worker = || {
        Worker::new(&db)
            .register::<Single>(Tally::new())
            .register::<Fan>(Tally::new())
            .concurrency(100)
    };
    let store = async {
        for _ in 0..10 {
            db.start_many((0..100_000).map(|n| Single { n })).await?;
            worker().run_until_idle().await?;
        }
        anyhow::Ok(())
    };
    watch
        .time("starting and finishing 1,000,000 runs", store)
        .await?;
    let wide = tokio::select! {
        run = fan_out(&db, 100_000) => run?.id(),
        worked = worker().run_until(std::future::pending::<()>()) => return Ok(worked?),
    };
    for scope in 0..10_000 {
        db.scope(scope).start(Single { n: 0 }).await?;
    }
    load(&db.table(), 0..100_000).await?;
    db.cache::<User>(Made).get_many(0..1000).await?;

    let pages = [
        ("overview", "/overview".to_owned(), "1,000,001"),
        ("runs", "/runs".to_owned(), "1,000,001 runs"),
        (
            "runs by workflow and status",
            "/runs?workflow=Single&status=finished".to_owned(),
            "1,000,000 runs",
        ),
        (
            "a run with 100,000 items",
            format!("/run?id={wide}&items=90000"),
            "100,000 of 100,000",
        ),
        (
            "all scopes' overview",
            "/overview?all_scopes=true".to_owned(),
            "10,000 jobs",
        ),
        (
            "all scopes' runs",
            "/runs?all_scopes=true".to_owned(),
            "1,010,001 runs",
        ),
        ("scopes", "/scopes".to_owned(), "of 10,000"),
        ("tables", "/tables".to_owned(), "100,000"),
        (
            "a table of 100,000",
            "/table?name=Person".to_owned(),
            "person7@",
        ),
        (
            "a record",
            "/record?name=Person&id=7".to_owned(),
            "person7@",
        ),
        ("caches", "/caches".to_owned(), "User"),
        ("a cache", "/cache?name=User".to_owned(), "a value"),
        (
            "a cache entry",
            "/entry?name=User&key=7".to_owned(),
            "user7@",
        ),
    ];
    let dashboard = Dashboard::new(watch.server.connect().await).router();
    for (name, uri, expected) in pages {
        let page = async || {
            let request = Request::get(&uri).header("host", "localhost");
            let response = dashboard.clone().oneshot(request.body(Body::empty())?);
            let body = to_bytes(response.await?.into_body(), usize::MAX).await?;
            anyhow::Ok(String::from_utf8(body.into())?)
        };
        let mut shown = watch.time(&format!("the page of {name}"), page()).await?;
        if shown.contains(UNANSWERED) {
            let filling = async {
                while shown.contains(UNANSWERED) {
                    shown = page().await?;
                }
                anyhow::Ok(())
            };
            watch
                .time(&format!("until the page of {name} fills in"), filling)
                .await?;
        }
        ensure!(shown.contains(expected), "{name} lacks {expected:?}");
    }
    Ok(())
}
