//! Tables on a server that evicts keys with a lifetime, in a program that allows it.

use redis_orm::prelude::*;
use testkit::Server;

use crate::fixtures::*;

async fn evicting() -> (Server, Db) {
    let server = Server::with_args(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]);
    let db = server.builder().allow_eviction().connect().await.unwrap();
    (server, db)
}

fn keys_with_a_lifetime(server: &Server) -> Vec<String> {
    let mut keys = server.keys("*");
    keys.retain(|key| server.run::<i64>(&["PTTL", key]) > 0);
    keys
}

#[tokio::test]
async fn only_records_have_a_lifetime_whichever_program_touches_the_table() {
    let (server, db) = evicting().await;
    let users = db.table::<User>();
    fill(&users.with_ttl(HOUR), (0..2).map(user)).await;
    assert_eq!(keys_with_a_lifetime(&server), [users.key(0), users.key(1)]);
    let strict = server.connect().await.table::<User>();
    strict.delete(0).await.unwrap();
    assert_eq!(keys_with_a_lifetime(&server), [users.key(1)]);
    users.delete(1).await.unwrap();
    assert_eq!(server.keys("*"), [""; 0]);

    strict.create(user(2)).await.unwrap();
    users.expire(2, HOUR).await.unwrap();
    assert_eq!(keys_with_a_lifetime(&server), [users.key(2)]);
}

#[tokio::test]
async fn rows_and_constraints_stay_exact_while_records_are_evicted() {
    let (server, db) = evicting().await;
    let users = db.table::<User>();
    fill(&users.with_ttl(HOUR), (0..2000).map(user)).await;
    let used: usize = server.info("used_memory").unwrap();
    server.run::<()>(&["CONFIG", "SET", "maxmemory", &(used - 100_000).to_string()]);
    testkit::eventually("records are evicted", async || {
        server.info::<usize>("evicted_keys").unwrap() > 100
    })
    .await;
    server.run::<()>(&["CONFIG", "SET", "maxmemory", "100mb"]);
    let keys = server.keys("*:r:*");
    let (left, evicted): (Vec<u64>, Vec<u64>) =
        (0..2000).partition(|id| keys.contains(&users.key(id)));
    assert!(left.len() > 100, "{}", left.len());

    assert_clean(&users).await;
    let rival = |of| User {
        id: 5000,
        ..user(of)
    };
    refused!(
        users.validate(&rival(left[0])).await,
        redis_orm::Error::Unique { .. }
    );
    users.validate(&rival(evicted[0])).await.unwrap();
    assert_eq!(
        users.all().offset(50).limit(9).ids().await.unwrap(),
        left[50..59]
    );
    assert_eq!(users.all().ids().await.unwrap(), left);
    assert_eq!(users.count().await.unwrap(), left.len());
    assert_eq!(
        users.find(User::AGE.ge(0)).delete().await.unwrap(),
        left.len()
    );
    assert_eq!(server.keys("*"), [""; 0]);
}

#[tokio::test]
async fn a_read_by_id_takes_an_evicted_record_out_of_the_count() {
    let (server, db) = evicting().await;
    let users = db.table::<User>();
    fill(&users.with_ttl(HOUR), (0..4).map(user)).await;
    // An eviction is a `DEL` that the server chooses.
    server.run::<()>(&["DEL", &users.key(0), &users.key(1), &users.key(2)]);
    assert!(users.get(0).await.unwrap().is_none());
    assert!(!users.exists(1).await.unwrap());
    assert!(users.get_many([2, 3]).await.unwrap()[0].is_none());
    assert_eq!(users.count().await.unwrap(), 1);
}
