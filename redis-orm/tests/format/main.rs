//! What a release stored opens, whole, in every later one.
//!
//! A released format's fixture is never written again. Nor do the declarations here change, but to follow the API.

mod additions;
mod caches;
mod dump;
mod runs;
mod tables;
mod upgrade;

use redis_orm::Db;
use testkit::Server;

/// Checks what every format has, and gives the server.
async fn verify(commands: &str) -> Server {
    let server = Server::start();
    dump::load(&server, commands);
    let db: Db = server.connect().await;
    tables::verify(&db).await;
    caches::verify(&db).await;
    runs::verify(&db).await;
    server
}

#[tokio::test(flavor = "multi_thread")]
async fn format_one_is_read_whole_and_its_runs_finish() {
    verify(include_str!("format-1.txt")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn format_two_is_read_whole_and_its_runs_finish() {
    additions::verify(&verify(include_str!("format-2.txt")).await).await;
}

/// It leaves its dump in `target/tmp/format.txt`, which is the fixture of a new format.
#[tokio::test(flavor = "multi_thread")]
async fn what_this_release_stores_passes_the_same_checks() {
    let server = Server::start();
    let db = server.connect().await;
    tables::store(&db).await;
    caches::store(&db).await;
    runs::store(&server).await;
    additions::store(&server).await;
    let commands = dump::save(&server);
    std::fs::write(
        concat!(env!("CARGO_TARGET_TMPDIR"), "/format.txt"),
        &commands,
    )
    .unwrap();
    additions::verify(&verify(&commands).await).await;
}
