//! `redis-orm dashboard`.

use redis_orm::Db;
use redis_orm_console::Dashboard;
use serde_json::json;
use tokio::net::TcpListener;

use crate::args;
use crate::failure::{Failure, Kind, Outcome};
use crate::terminal::Terminal;

const SHORTEST_TOKEN: usize = 16;

pub fn check(options: &args::Dashboard) -> Outcome {
    match &options.token {
        Some(token) if token.chars().count() < SHORTEST_TOKEN => Err(Failure::bad_input(format!(
            "the token must have at least {SHORTEST_TOKEN} characters"
        ))),
        None if !options.listen.ip().is_loopback() => Err(Failure::bad_input(format!(
            "{} is not loopback, so the dashboard needs a token: set REDIS_ORM_DASHBOARD_TOKEN, or pass --token",
            options.listen.ip()
        ))),
        _ => Ok(()),
    }
}

pub async fn run(db: Db, options: args::Dashboard, terminal: Terminal) -> Outcome {
    let listener = TcpListener::bind(options.listen).await;
    let listener = listener.map_err(|error| {
        Failure::new(
            Kind::Failed,
            format!("cannot listen on {}: {error}", options.listen),
        )
    })?;
    let mut dashboard = options
        .host
        .into_iter()
        .fold(Dashboard::new(db), Dashboard::host);
    if let Some(token) = options.token {
        dashboard = dashboard.token(token);
    }
    let url = format!("http://{}/", listener.local_addr()?);
    terminal.show(&json!({ "url": url }), |text| {
        text.line(format!("The dashboard is at {url}"))
    })?;
    Ok(axum::serve(listener, dashboard.router()).await?)
}
