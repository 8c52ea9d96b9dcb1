//! Edits by hand.

use std::pin::pin;

use redis_orm::Fault;
use testkit::{Proxy, Server};

use crate::fixtures::*;

#[tokio::test]
async fn check_finds_each_kind_of_damage_and_repair_mends_what_it_can() {
    let (bed, users) = users(400).await;
    let (db, index) = (&bed.db, sibling(&users.key(0), "index"));
    by_hand::<()>(db, &["HSET", &users.key(1), "city", "Rome"]).await;
    by_hand::<()>(db, &["DEL", &users.key(2)]).await;
    by_hand::<()>(db, &["EXPIRE", &users.key(3), "3600"]).await;
    by_hand::<()>(db, &["HSET", &users.key(4), "age", "old"]).await;
    by_hand::<()>(db, &["HSET", &users.key(5), "email", &email(6)]).await;
    by_hand::<()>(db, &["HDEL", &sibling(&users.key(0), "memos"), "7"]).await;
    by_hand::<()>(
        db,
        &[
            "HSET",
            &users.key(800),
            "id",
            "800",
            "email",
            "e",
            "city",
            "Rome",
            "age",
            "8",
        ],
    )
    .await;
    by_hand::<()>(db, &["ZADD", &index, "0", "junk"]).await;
    let members: Vec<Vec<u8>> = by_hand(db, &["ZRANGE", &index, "0", "-1"]).await;
    let of_nine = members
        .iter()
        .find(|member| member.ends_with(b"\x019"))
        .unwrap();
    redis::cmd("ZREM")
        .arg(&index)
        .arg(of_nine)
        .exec_async(&mut db.connection())
        .await
        .unwrap();

    let ids = |problems: &[redis_orm::Problem]| {
        problems
            .iter()
            .map(|problem| problem.id.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        ids(&users.check().await.unwrap()),
        ["1", "2", "3", "4", "5", "7", "7", "800", "9", "junk"]
    );
    let repair = users.repair().await.unwrap();
    assert_eq!(ids(&repair.left), ["4", "5", "6"]);
    assert!(matches!(
        (&repair.left[0].fault, &repair.left[1].fault),
        (Fault::Unreadable(_), Fault::Duplicate(_))
    ));
    assert_eq!(users.check().await.unwrap(), repair.left);
    assert_eq!(
        users.find(User::CITY.eq("Rome")).ids().await.unwrap(),
        [1, 800]
    );

    users.upsert(user(4)).await.unwrap();
    users.update(5).set(User::EMAIL, email(5)).await.unwrap();
    users.update(800).add(User::AGE, 1).await.unwrap();
    assert_clean(&users).await;
    assert_eq!(users.count().await.unwrap(), 400);
}

#[tokio::test]
async fn repair_rebuilds_a_table_from_its_hashes_alone() {
    let (bed, users) = users(300).await;
    for name in ["index", "memos", "schema"] {
        by_hand::<()>(&bed.db, &["DEL", &sibling(&users.key(0), name)]).await;
    }
    assert_eq!(users.repair().await.unwrap().mended.len(), 300);
    assert_eq!(
        users.find(User::CITY.eq("Lyon")).count().await.unwrap(),
        100
    );
    assert_clean(&users).await;
}

#[tokio::test]
async fn a_check_ends_though_a_value_keeps_changing_hands() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let tasks = proxy.connect().await.table::<Task>();
    let others = server.connect().await.table::<Task>();
    let replace = async || _ = others.replace(task("a")).await.unwrap();
    replace().await;
    let problems = in_step_with(&proxy, replace, tasks.check()).await;
    assert_eq!(problems.unwrap(), []);
}

#[tokio::test]
async fn a_value_that_changes_hands_between_two_pages_is_no_duplicate() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let users = proxy.connect().await.table::<User>();
    let others = server.connect().await.table::<User>();
    // The search for duplicates reads 1,024 values at a time, backwards, so its first page ends with this one.
    fill(&others, (2000..3025).map(user)).await;
    let mut id = 2000;
    let replace = async || {
        id -= 1;
        others.replace(User { id, ..user(2001) }).await.unwrap();
    };
    let problems = in_step_with(&proxy, replace, users.check()).await;
    assert_eq!(problems.unwrap(), []);
}

#[tokio::test]
async fn a_check_that_outlives_its_server_process_misses_nothing() {
    let mut server = Server::start();
    let proxy = Proxy::to(&server);
    let users = proxy.connect().await.table::<User>();
    fill(&users, (0..2000).map(user)).await;
    for id in (0..2000).step_by(10) {
        server.run::<()>(&["DEL", &users.key(id)]);
    }
    server.run::<()>(&["SAVE"]);
    let mut check = pin!(users.check());
    run_for(&proxy, 20, check.as_mut()).await;
    server.restart();
    assert_eq!(check.await.unwrap().len(), 200);
}

#[tokio::test]
async fn a_long_list_is_checked_without_reading_its_memo_for_each_element() {
    #[redis_orm::model]
    struct Post {
        id: u8,
        tags: Vec<u32>,
    }
    let server = Server::start();
    let posts = server.connect().await.table::<Post>();
    fill(
        &posts,
        (0..3).map(|id| Post {
            id,
            tags: (0..900).collect(),
        }),
    )
    .await;
    let index = sibling(&posts.key(0), "index");
    server.run::<()>(&["ZADD", &index, "0", "junk\u{1}1"]);
    server.run::<()>(&["CONFIG", "RESETSTAT"]);
    assert_eq!(posts.check().await.unwrap().len(), 1);
    assert!(server.info::<usize>("total_commands_processed").unwrap() < 200);
}
