//! Walks over the keyspace, while connections and servers are replaced.

use std::pin::{Pin, pin};

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{PATIENCE, Server, eventually, pause_when, within};

/// A server with several pages of keys in the scope `a`, which it keeps when it restarts.
async fn crowded() -> (Server, Db) {
    let server = Server::start();
    let fill = "for n = 1, 6000 do redis.call('SET', 'orm:{/a}:m:Note:r:' .. n, '') end";
    server.run::<()>(&["EVAL", fill, "0"]);
    server.run::<()>(&["SAVE"]);
    let db = server.builder().timeout(PATIENCE).connect().await.unwrap();
    (server, db)
}

/// Lets a walk read one more page, unless it ends.
async fn turn_page<F: Future>(server: &Server, walk: Pin<&mut F>) -> Option<F::Output> {
    let before = server.sent("scan");
    pause_when(|| server.sent("scan") > before, walk).await
}

async fn restart(server: &mut Server, db: &Db) {
    server.restart();
    eventually("it reconnects", async || db.servers().await.is_ok()).await;
}

#[tokio::test]
async fn a_walk_goes_on_over_new_connections_to_the_same_server() {
    let (server, db) = crowded().await;
    let mut walk = pin!(db.scopes());
    for page in 0..20 {
        if let Some(scopes) = turn_page(&server, walk.as_mut()).await {
            assert!(page > 4);
            return assert_eq!(scopes.unwrap(), ["a"]);
        }
        server.run::<()>(&["CLIENT", "KILL", "TYPE", "normal"]);
    }
    panic!("the walk does not end");
}

#[tokio::test]
async fn clear_leaves_nothing_when_its_server_is_replaced_midway() {
    let (mut server, db) = crowded().await;
    let scope = db.scope("a");
    let mut clearing = pin!(scope.clear());
    for _ in 0..3 {
        assert!(turn_page(&server, clearing.as_mut()).await.is_none());
    }
    server.run::<()>(&["SAVE"]);
    restart(&mut server, &db).await;
    assert_eq!(within("it ends", clearing).await.unwrap(), 6000);
    assert_eq!(server.keys("*").len(), 0);
}

#[tokio::test]
async fn a_walk_gives_up_on_a_server_that_keeps_being_replaced() {
    let (mut server, db) = crowded().await;
    let mut walk = pin!(db.scopes());
    for _ in 0..20 {
        if let Some(scopes) = turn_page(&server, walk.as_mut()).await {
            let error = scopes.unwrap_err();
            assert!(matches!(error, Error::Unavailable { .. }), "{error}");
            return assert!(format!("{error:?}").contains("replaced again and again"));
        }
        restart(&mut server, &db).await;
    }
    panic!("the walk does not end");
}
