//! The same load through TLS and as an ACL user.

use redis_orm::{Db, DbBuilder};
use testkit::{Server, TlsServer, certificates};

use crate::load::Load;

async fn carries_the_load(builder: impl Fn() -> DbBuilder) {
    let mut load = Load::new(0, builder, 4).await;
    load.endure(|| false).await;
    assert_eq!(load.finish().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_carries_the_load_alone_and_in_a_cluster() {
    let _turn = crate::TURN.lock().await;
    let ours = certificates("127.0.0.1");
    for cluster in [false, true] {
        let server = TlsServer::start(&ours, cluster);
        let url = server.url("127.0.0.1");
        carries_the_load(|| Db::builder(&url).tls(ours.clone())).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_documented_acl_rule_is_enough() {
    let _turn = crate::TURN.lock().await;
    let manual = include_str!("../../../docs/operations.md");
    let rule = manual
        .lines()
        .find(|line| line.starts_with("ACL SETUSER"))
        .unwrap();
    let server = Server::start();
    server.run::<()>(&rule.split(' ').collect::<Vec<_>>());
    let builder = || server.builder().login("shop", "PASSWORD");
    carries_the_load(builder).await;

    let db = builder().prefix("shop").connect().await.unwrap();
    db.stored_cache("Row").clear().await.unwrap();
    db.workflows().workers().await.unwrap();
    db.tables().await.unwrap();
    assert!(db.scope("bank").clear().await.unwrap() > 0);
    assert_eq!(server.run::<Vec<redis::Value>>(&["ACL", "LOG"]), []);
}
