//! What each call costs, by counting.

use testkit::{Proxy, Server};

use crate::fixtures::*;

#[tokio::test]
async fn calls_take_the_round_trips_that_are_documented() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let db = proxy.connect().await;
    // The first pass loads the scripts. Each call opens the table afresh, as a request handler may.
    for counted in [false, true] {
        let scope = db.scope(counted);
        let users = || scope.table::<User>();
        macro_rules! takes {
            ($trips:literal, $call:expr) => {{
                let before = proxy.round_trips();
                let value = $call.await.unwrap();
                assert!(
                    !counted || proxy.round_trips() - before == $trips,
                    "{}: {}",
                    stringify!($call),
                    proxy.round_trips() - before
                );
                value
            }};
        }
        let mut ann = takes!(1, users().create(user(0)));
        takes!(1, users().create_many((1..60).map(user)));
        ann.age = 7;
        takes!(1, ann.save());
        takes!(1, users().get(1));
        takes!(1, users().get_many(0..20));
        takes!(1, users().get_by(User::EMAIL, email(1)));
        takes!(1, users().exists(1));
        takes!(1, users().upsert(user(1)));
        takes!(1, users().replace(user(1)));
        takes!(2, users().update(1).add(User::AGE, 1));
        takes!(1, users().renew(1, HOUR));
        takes!(1, users().count());
        takes!(
            1,
            users()
                .all()
                .order_by(User::AGE.desc())
                .offset(40)
                .limit(20)
                .page()
        );
        takes!(1, users().all().order_by(User::AGE.desc()).rank(&ann));
        takes!(
            1,
            users()
                .find(User::CITY.eq("Lyon").and(User::AGE.ge(18)))
                .limit(20)
                .list()
        );
        // The records of a sort come at once if all its candidates are wanted.
        let sorted = || {
            users()
                .find(User::EMAIL.starts_with("user1"))
                .order_by(User::AGE.asc())
        };
        takes!(1, sorted().list());
        takes!(2, sorted().limit(10).list());
        let mut tx = scope.transaction();
        tx.save(&mut ann);
        tx.create(&scope.table(), task("a"));
        takes!(1, tx.commit());
        takes!(1, users().delete(1));
    }
}

/// The commands that scripts have run since the last call.
fn commands(server: &Server) -> usize {
    let count = server.info("total_commands_processed").unwrap();
    server.run::<()>(&["CONFIG", "RESETSTAT"]);
    count
}

#[tokio::test]
async fn a_page_a_count_and_a_write_do_no_more_in_a_large_table() {
    let server = Server::start();
    let db = server.connect().await;
    let mut costs = Vec::new();
    for (scope, size) in [200, 200, 5000].into_iter().enumerate() {
        let users = db.scope(scope).table::<User>();
        fill(&users, (0..size).map(user)).await;
        commands(&server);
        users
            .all()
            .order_by(User::AGE.asc())
            .offset(size as usize / 2)
            .limit(20)
            .list()
            .await
            .unwrap();
        users.find(User::AGE.ge(10)).count().await.unwrap();
        users.update(1).add(User::AGE, 1).await.unwrap();
        costs.push(commands(&server));
    }
    assert_eq!(costs[1], costs[2]);
}

#[tokio::test]
async fn concurrent_writes_share_scripts_though_each_opens_the_table_afresh() {
    let server = Server::start();
    let db = server.connect().await;
    db.table().create(user(0)).await.unwrap();
    let before = server.sent("evalsha");
    let create = async |id| db.table().with_ttl(HOUR).create(user(id)).await;
    futures_util::future::try_join_all((1..=200).map(create))
        .await
        .unwrap();
    let scripts = server.sent("evalsha") - before;
    assert!(scripts < 50, "{scripts}");
}

#[tokio::test]
async fn an_upsert_reads_a_json_field_only_if_it_could_lose_a_member() {
    #[redis_orm::model]
    struct Basket {
        id: u8,
        #[field(json)]
        items: std::collections::BTreeMap<u8, u8>,
    }
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let baskets = proxy.connect().await.table::<Basket>();
    let mut trips = Vec::new();
    for items in [&[(1, 1)][..], &[(1, 2)], &[(1, 2), (2, 1)], &[(2, 1)]] {
        let (before, items) = (proxy.round_trips(), items.iter().copied().collect());
        baskets.upsert(Basket { id: 1, items }).await.unwrap();
        trips.push(proxy.round_trips() - before);
    }
    assert_eq!(trips[1..], [1, 1, 3]);
    assert_eq!(
        baskets.get(1).await.unwrap().unwrap().items,
        [(2, 1)].into()
    );
}
