use testkit::{Proxy, Server};

use crate::origin::*;

#[tokio::test]
async fn a_batch_sends_the_source_of_a_script_once() {
    let server = Server::start();
    let cache = Memory::<Product>::with([]).cache(&server.connect().await);
    let before = server.sent("eval");
    cache.get_many(0..200).await.unwrap();
    assert_eq!(server.sent("eval") - before, 3);
}

#[tokio::test]
async fn each_call_takes_its_round_trips() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let db = proxy.connect().await;
    let products = Memory::with((0..100).map(|id| product(id, 1))).cache(&db);
    let pets = Memory::with((0..100).map(|id| pet(1, id, "Rex"))).cache(&db);
    let mut counts = Vec::new();
    // The first round loads the scripts.
    for _ in 0..2 {
        products.clear().await.unwrap();
        pets.clear().await.unwrap();
        counts.clear();
        macro_rules! count {
            ($($name:literal: $call:expr;)*) => {$(
                let before = proxy.round_trips();
                $call.await.unwrap();
                counts.push(format!("{} {}", $name, proxy.round_trips() - before));
            )*};
        }
        count! {
            "miss": products.get(&0);
            "hit": products.get(&0);
            "misses": products.get_many(1..20);
            "hits": products.get_many(0..20);
            "save": products.save(product(1, 2));
            "saves": products.save_many((0..20).map(|id| product(id, 2)));
            "invalidate": products.invalidate(&1);
            "guard": db.guard().entry(&products, 1).entry(&products, 2).commit(async { Ok::<_, Fire>(()) });
            "list miss": pets.list(1);
            "list hit": pets.list(1);
            "next id": pets.next_id(1);
        }
    }
    assert_eq!(
        counts.join(", "),
        "miss 3, hit 1, misses 3, hits 1, save 2, saves 2, invalidate 1, guard 2, list miss 3, list hit 1, next id 1"
    );
}
