//! The dashboard over a running workload, on a private server. It takes the address to listen on.

mod desk;
mod shop;

use std::time::Duration;

use redis_orm::Db;
use redis_orm_console::Dashboard;
use shop::{Billing, Welcome};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let address = std::env::args()
        .nth(1)
        .unwrap_or("127.0.0.1:7070".to_owned());
    let listener = tokio::net::TcpListener::bind(address).await?;
    let db = Db::temporary().await?;
    shop::stock(&db).await?;
    desk::schedule(&db).await?;
    db.start(desk::Refund { order: 41 }).await?;
    db.start(desk::Newsletter { partners: 9 }).await?;
    println!(
        "The dashboard is at http://{}/ until Ctrl-C.",
        listener.local_addr()?
    );
    tokio::select! {
        served = axum::serve(listener, Dashboard::new(db.clone()).router()) => served?,
        worked = shop::worker(&db, Duration::from_millis(150)).run_until(tokio::signal::ctrl_c()) => worked?,
        worked = desk::worker(&db).run_until(std::future::pending::<()>()) => worked?,
        started = keep_starting(&db) => started?,
    }
    Ok(())
}

async fn keep_starting(db: &Db) -> redis_orm::Result<()> {
    for (round, region) in ["north", "south", "east", "west"]
        .into_iter()
        .cycle()
        .enumerate()
    {
        db.start(Billing {
            region: region.to_owned(),
            shaky: round % 3 == 0,
        })
        .await?;
        db.start(Welcome {
            customer: fastrand::u32(1..=60),
        })
        .await?;
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
    Ok(())
}
