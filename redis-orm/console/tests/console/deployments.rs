//! The dashboard over the kinds of connection that production has.

use redis_orm::prelude::*;
use redis_orm_console::Dashboard;
use testkit::{Sentinels, TlsServer, certificates, eventually};

use crate::http::{post, shows};
use crate::shop::Welcome;

#[tokio::test(flavor = "multi_thread")]
async fn the_dashboard_follows_a_fail_over() {
    let mut group = Sentinels::start();
    let db = group.builder().connect().await.unwrap();
    let id = db
        .scope("acme")
        .start(Welcome { customer: 1 })
        .await
        .unwrap()
        .id();
    let app = Dashboard::new(db).router();
    shows(&app, "/overview?all_scopes=true", "1 job of Welcome").await;
    group.settle();
    group.kill_primary();

    eventually("the new primary stops the run", async || {
        let (status, page) = post(&app, "/in/@acme/stop", &format!("id={id}")).await;
        assert!(status == 303 || page.contains("out of reach"), "{page}");
        status == 303
    })
    .await;
    shows(
        &app,
        "/runs?all_scopes=true&status=stopped",
        &id.to_string(),
    )
    .await;
}

#[tokio::test]
async fn the_dashboard_reads_and_acts_over_tls() {
    let certificates = certificates("localhost");
    let tls = TlsServer::start(&certificates, false);
    let builder = Db::builder(tls.url("localhost")).tls(certificates);
    let db = builder.connect().await.unwrap();
    let run = db.start(Welcome { customer: 1 }).await.unwrap();
    let app = Dashboard::new(db).router();
    shows(&app, "/overview", "1 job of Welcome").await;
    post(&app, "/stop", &format!("id={}", run.id())).await;
    assert_eq!(run.status().await.unwrap(), RunStatus::Stopped);
}
