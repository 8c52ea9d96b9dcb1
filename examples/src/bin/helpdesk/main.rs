//! A helpdesk for many tenants. `README.md`, beside this file, says how to try it and what each file shows.

mod agents;
mod comments;
mod customers;
mod digest;
mod email;
mod events;
mod export;
mod failure;
mod import;
mod inbox;
mod metrics;
mod operator;
mod outside;
mod paging;
mod refunds;
mod reindex;
mod report;
mod routes;
mod schema;
mod search;
mod sessions;
mod sla;
mod tenants;
mod tickets;
mod webhooks;
mod worker;

use std::env;

use redis_orm::prelude::*;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let token = operator::Token::from_env()?;
    let metrics = metrics::install()?;
    let db = match env::var("REDIS_URL") {
        Ok(url) => Db::builder(url).prefix("helpdesk").connect().await?,
        Err(_) => Db::temporary().await?,
    };
    schema::migrate(&db).await?;

    let address = env::args().nth(1).unwrap_or("127.0.0.1:8080".into());
    let listener = TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);

    let server = axum::serve(listener, routes::all(&db, token, metrics));
    let worker = worker::new(&db, outside::Outside);
    tokio::try_join!(
        async { anyhow::Ok(server.with_graceful_shutdown(shutdown()).await?) },
        async { anyhow::Ok(worker.run_until(shutdown()).await?) },
    )?;
    Ok(())
}

/// Completes at Ctrl-C. Requests and jobs that have begun are then given time to end.
async fn shutdown() {
    tokio::signal::ctrl_c().await.expect("a signal handler");
}
