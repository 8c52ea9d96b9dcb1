//! The dashboard in headless Chromium and Firefox. It saves a screenshot of each page.

mod browser;
#[path = "../../examples/demo/desk.rs"]
mod desk;
mod driver;
mod front;
#[path = "../console/herds.rs"]
mod herds;
mod marionette;
#[path = "../../examples/demo/shop.rs"]
mod shop;
mod tour;

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use browser::Browser;
use driver::Driver;
use futures_util::FutureExt;
use redis_orm_console::Dashboard;
use testkit::{Proxy, Server};

#[tokio::test(flavor = "multi_thread")]
async fn every_page_works_in_chromium_mounted_under_a_path() {
    visit(Driver::chromium().await, async |dashboard| dashboard).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn every_page_works_in_firefox_behind_a_reverse_proxy_under_a_path() {
    let proxied = async |dashboard| front::reverse_proxy(front::serve(dashboard).await);
    visit(Driver::firefox().await, proxied).await;
}

/// `in_front` gives what the browser talks to.
async fn visit(driver: Driver, in_front: impl AsyncFnOnce(Router) -> Router) {
    let server = Server::start();
    let (db, link) = (server.connect().await, Proxy::to(&server));
    shop::stock(&db).await.unwrap();
    for worker in [
        shop::worker(&db, Duration::from_millis(40)),
        desk::worker(&db),
    ] {
        tokio::spawn(worker.run_until(pending::<()>()));
    }
    let hangs = Arc::new(AtomicBool::new(false));
    let impatient = link.builder().timeout(Duration::from_secs(2));
    let dashboard = Dashboard::new(impatient.connect().await.unwrap()).router();
    let app = in_front(front::hanging(dashboard, hangs.clone())).await;
    let url = front::serve(Router::new().nest_service("/ops/admin", app)).await + "/ops/admin";
    let browser = Browser {
        driver: &driver,
        url,
    };

    let visiting = async {
        tour::a_failed_run(&browser, &db).await;
        tour::clicks_and_selections(&browser, &db).await;
        tour::signals_limits_and_schedules(&browser, &db).await;
        tour::tables_and_caches(&browser, &db).await;
        tour::scopes_and_mistakes(&browser, &db).await;

        browser.open("runs").await;
        hangs.store(true, Ordering::Relaxed);
        browser.reads("the dashboard does not answer").await;
        hangs.store(false, Ordering::Relaxed);
        link.refuse();
        browser.open("tables").await;
        browser.shoot("outage", "#problem[data-retry]").await;
        link.heal();
        browser.sees("a[href^='table?']").await;
    };
    // The browser is closed even if the tour fails.
    let visited = AssertUnwindSafe(visiting).catch_unwind().await;
    if visited.is_err() {
        let page = driver.execute("return [location.href, document.body.innerText]");
        println!("{:?}", page.await);
    }
    driver.close().await;
    visited.unwrap();
}
