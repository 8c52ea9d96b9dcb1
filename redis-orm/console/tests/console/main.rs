//! The command and the dashboard's router, against a real server.

mod cli;
mod command;
mod data;
mod deployments;
#[path = "../../examples/demo/desk.rs"]
mod desk;
mod finding;
mod herds;
mod http;
mod operating;
mod router;
mod scale;
mod servers;
#[path = "../../examples/demo/shop.rs"]
mod shop;

use std::future::pending;
use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Bed, within};

/// Text that would be markup in a page, and a command in a terminal.
const HOSTILE: &str = "<script>alert(1)</script>\"\u{1b}[2J\u{9b}1m\u{202e}";

/// A stocked shop with a worker, and a billing run in it that has failed.
async fn failed_run(region: &str) -> (Bed, Run<shop::Billing>) {
    let bed = Bed::new().await;
    shop::stock(&bed.db).await.unwrap();
    tokio::spawn(shop::worker(&bed.db, Duration::ZERO).run_until(pending::<()>()));
    let run = bed
        .db
        .start(shop::Billing {
            region: region.to_owned(),
            shaky: true,
        })
        .await
        .unwrap();
    assert_eq!(
        within("the run ends", run.wait()).await.unwrap().status,
        RunStatus::Failed
    );
    (bed, run)
}

/// Stores `HOSTILE` as a record's field, and as a cache's name, key and value.
async fn store_hostile_text(db: &Db) {
    db.table::<shop::Customer>()
        .update(1)
        .set(shop::Customer::NOTE, HOSTILE)
        .await
        .unwrap();
    let cache = db.value_cache::<String, String>(HOSTILE, Duration::from_secs(600));
    cache
        .get_with(HOSTILE, async { anyhow::Ok(HOSTILE.to_owned()) })
        .await
        .unwrap();
}
