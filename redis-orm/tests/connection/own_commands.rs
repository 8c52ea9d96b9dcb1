use redis_orm::Db;
use redis_orm::redis::AsyncTypedCommands;
use testkit::{Bed, Server};

#[tokio::test]
async fn a_users_own_commands_reach_every_primary() {
    let bed = Bed::new().await;
    let mut connection = bed.db.connection();
    for n in 0..30 {
        assert_eq!(
            connection
                .incr(format!("{}:{n}", bed.prefix), n)
                .await
                .unwrap(),
            n
        );
    }
    assert!(
        bed.servers()
            .iter()
            .all(|server| !server.keys(&format!("{}:*", bed.prefix)).is_empty())
    );
    assert_eq!(bed.db.servers().await.unwrap().len(), bed.servers().len());
}

#[tokio::test]
async fn a_blocking_command_does_not_stall_the_library() {
    let server = Server::start();
    let db = Db::connect(redis_orm::redis::Client::open(server.url()).unwrap())
        .await
        .unwrap();
    let mut connection = db.connection();
    let popped = tokio::spawn(async move { connection.blpop("queue", 0.0).await });
    testkit::eventually("it blocks", async || {
        server.info("blocked_clients") == Some(1)
    })
    .await;
    assert!(db.servers().await.unwrap()[0].primary);
    server.run::<()>(&["RPUSH", "queue", "item"]);
    assert_eq!(
        popped.await.unwrap().unwrap(),
        Some(["queue".to_owned(), "item".to_owned()])
    );
}
