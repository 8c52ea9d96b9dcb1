//! A small multi-tenant web service. It takes the address to listen on, and runs on a private server.
//!
//! | request, under `/t/TENANT` | what it shows |
//! | --- | --- |
//! | `POST /accounts`, `POST /login` | a unique e-mail address; a workflow that mails a session's token |
//! | `GET /me`, `POST /score` | sliding sessions; a player's rank |
//! | `GET /leaders?after=CURSOR` | a paged listing |
//! | `GET /catalogue/ID` | a cache in front of SQLite |
//!
//! The dashboard is at `/admin`, with the token that is printed at the start.

mod accounts;
mod catalogue;
mod failure;
mod leaderboard;
mod sessions;

use axum::Router;
use axum::routing::{get, post};
use redis_orm::prelude::*;
use redis_orm_console::Dashboard;

use catalogue::{Catalogue, Item};

#[derive(Clone)]
struct App {
    db: Db,
    items: Cache<Item>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = Db::temporary().await?;
    let pool = examples::sqlite(
        "CREATE TABLE items (tenant TEXT, id INTEGER, name TEXT, PRIMARY KEY (tenant, id));
         INSERT INTO items VALUES ('acme', 1, 'anvil');",
    )
    .await?;
    let app = App {
        db: db.clone(),
        items: db.cache(Catalogue(pool)),
    };
    let tenant = Router::new()
        .route("/accounts", post(accounts::sign_up))
        .route("/login", post(sessions::log_in))
        .route("/me", get(leaderboard::me))
        .route("/score", post(leaderboard::score))
        .route("/leaders", get(leaderboard::leaders))
        .route("/catalogue/{id}", get(catalogue::item));
    let admin_token = uuid::Uuid::new_v4().to_string();
    let dashboard = Dashboard::new(db.clone()).token(&admin_token).router();
    let router = Router::new()
        .nest("/t/{tenant}", tenant)
        .nest_service("/admin", dashboard)
        .with_state(app);

    let address = std::env::args()
        .nth(1)
        .unwrap_or("127.0.0.1:8080".to_owned());
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on {}", listener.local_addr()?);
    println!("admin token {admin_token}");
    tokio::select! {
        served = axum::serve(listener, router) => served?,
        worked = Worker::new(&db).register::<sessions::LogIn>(()).run_until(tokio::signal::ctrl_c()) => worked?,
    }
    Ok(())
}
