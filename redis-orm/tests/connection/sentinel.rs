use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Sentinels, eventually};

#[model]
struct Note {
    id: u32,
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_leave_an_old_primary_that_still_takes_them() {
    let mut group = Sentinels::start();
    let notes = group.builder().connect().await.unwrap().table::<Note>();
    notes.create(Note { id: 0 }).await.unwrap();
    group
        .sentinels
        .iter_mut()
        .for_each(testkit::Server::restart);
    group.settle();
    // Unable to demote the old primary or to close its connections, the Sentinels can only announce the new one.
    group.servers[0].run::<()>(&[
        "ACL",
        "SETUSER",
        "default",
        "-slaveof",
        "-replicaof",
        "-client|kill",
    ]);
    group.fail_over();
    let mut id = 0;
    eventually("a write lands on the new primary", async || {
        id += 1;
        notes.create(Note { id }).await.is_ok() && group.servers[1].run(&["EXISTS", &notes.key(id)])
    })
    .await;
    assert_eq!(group.servers[0].info::<String>("role").unwrap(), "master");
}

#[tokio::test]
async fn a_wrong_service_or_a_missing_one_is_named() {
    let group = Sentinels::start();
    let unknown = group
        .builder()
        .sentinel("other")
        .connect()
        .await
        .unwrap_err();
    assert!(
        unknown.to_string().contains("knows no service \"other\""),
        "{unknown}"
    );
    let missing = Db::connect(group.sentinels[0].url()).await.unwrap_err();
    assert!(matches!(missing, Error::IsSentinel { .. }), "{missing}");
}

#[tokio::test]
async fn a_seed_has_the_database_and_the_login_of_the_url() {
    let mut group = Sentinels::start();
    let (first, seed) = (group.sentinels[0].url(), group.sentinels[1].url());
    group.sentinels[0].kill();
    for server in [&group.servers[0], &group.sentinels[1]] {
        server.run::<()>(&["ACL", "SETUSER", "ann", "on", ">word", "~*", "&*", "+@all"]);
    }
    let url = first.replace("//", "//ann:word@") + "2";
    let builder = |seed| Db::builder(&url).seeds([seed]).sentinel("main");
    let db = builder(seed.clone()).connect().await.unwrap();
    let mut info = redis::cmd("CLIENT");
    let info: String = info
        .arg("INFO")
        .query_async(&mut db.connection())
        .await
        .unwrap();
    assert!(
        info.contains(" db=2 ") && info.contains(" user=ann "),
        "{info}"
    );
    let other = builder(seed + "3").connect().await.unwrap_err();
    assert!(other.to_string().contains("database 3"), "{other}");
}
