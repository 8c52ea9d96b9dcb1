use std::collections::HashSet;
use std::pin::pin;

use futures_util::future::join_all;
use redis_orm::Error;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, Cluster, PATIENCE, Proxy, Server, pause_when};

use crate::origin::*;

#[tokio::test]
async fn a_list_is_in_key_order_and_answers_for_its_elements() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with([pet(1, 10, "Ten"), pet(1, 9, "Nine"), pet(2, 1, "Other")]),
    );
    let cache = origin.cache(&bed.db);
    for _ in 0..2 {
        assert_eq!(names(&cache, 1).await, ["Nine", "Ten"]);
        assert!(names(&cache, 3).await.is_empty());
    }
    assert_eq!(cache.get(&(1, 9)).await.unwrap().unwrap().name, "Nine");
    assert_eq!(
        cache
            .get_many([(1, 10), (1, 11), (3, 1)])
            .await
            .unwrap()
            .len(),
        1
    );
    assert_eq!((origin.list_loads(), origin.loads().len()), (2, 0));
}

#[tokio::test]
async fn elements_that_were_cached_alone_are_not_a_list() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with([pet(1, 1, "Rex"), pet(1, 2, "Max")]),
    );
    let cache = origin.cache(&bed.db);
    cache.save(pet(1, 3, "Kit")).await.unwrap();
    for _ in 0..2 {
        assert_eq!(
            cache
                .get_many([(1, 1), (1, 3), (1, 4)])
                .await
                .unwrap()
                .len(),
            2
        );
    }
    assert_eq!(origin.loads(), [[(1, 1), (1, 4)]]);
    assert_eq!(names(&cache, 1).await, ["Rex", "Max", "Kit"]);
}

#[tokio::test]
async fn writing_an_element_keeps_the_list_and_its_deadline() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with([pet(1, 1, "Rex"), pet(1, 2, "Max")]),
    );
    let (cache, key) = (origin.cache(&bed.db), format!("{}:{{c:Pet:1}}", bed.prefix));
    names(&cache, 1).await;
    run::<()>(&bed.db, &["PEXPIRE", &key, "100000"]).await;
    cache.save(pet(1, 1, "Rexy")).await.unwrap();
    assert_eq!(names(&cache, 1).await, ["Rexy", "Max"]);
    cache.create(pet(1, 3, "Kit")).await.unwrap();
    assert_eq!(names(&cache, 1).await, ["Rexy", "Max", "Kit"]);
    cache.delete((1, 2)).await.unwrap();
    assert_eq!(names(&cache, 1).await, ["Rexy", "Kit"]);
    assert_eq!(origin.list_loads(), 1);
    assert!((30_001..=100_000).contains(&run::<u64>(&bed.db, &["PTTL", &key]).await));
}

#[tokio::test]
async fn overlapping_writes_to_different_elements_keep_the_list() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with([pet(1, 1, "Rex"), pet(1, 2, "Max")]),
    );
    let cache = origin.cache(&bed.db);
    names(&cache, 1).await;
    let mut hold = origin.hold(Point::AfterCommit);
    let slow = hold.catch(save(&cache, pet(1, 1, "A"))).await;
    cache.save(pet(1, 2, "B")).await.unwrap();
    assert_eq!(names(&cache, 1).await, ["A", "B"]);
    hold.go();
    slow.await.unwrap().unwrap();
    assert_eq!(
        (names(&cache, 1).await, origin.list_loads()),
        (vec!["A".to_owned(), "B".to_owned()], 2)
    );
}

#[tokio::test]
async fn a_slow_list_load_cannot_undo_a_write_to_an_element() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 1, "Rex")]));
    let cache = origin.cache(&bed.db);
    let mut hold = origin.hold(Point::Read);
    let slow = hold.catch(names(&cache, 1)).await;
    cache.save(pet(1, 1, "Max")).await.unwrap();
    hold.go();
    slow.await.unwrap();
    assert_eq!(names(&cache, 1).await, ["Max"]);
}

#[tokio::test]
async fn invalidating_an_element_or_a_list_shows_what_was_written_elsewhere() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 1, "Rex")]));
    let cache = origin.cache(&bed.db);
    names(&cache, 1).await;
    origin.put(pet(1, 2, "Max"));
    cache.invalidate(&(1, 2)).await.unwrap();
    assert_eq!(names(&cache, 1).await, ["Rex", "Max"]);
    origin.remove(&(1, 1));
    cache.invalidate_list(1).await.unwrap();
    assert_eq!(cache.get(&(1, 1)).await.unwrap(), None);
    assert_eq!(names(&cache, 1).await, ["Max"]);
}

#[tokio::test]
async fn a_moved_child_is_under_the_owner_that_the_origin_says() {
    for commits in [true, false] {
        let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 7, "Rex")]));
        let cache = origin.cache(&bed.db);
        let counts = async || (names(&cache, 1).await.len(), names(&cache, 2).await.len());
        assert_eq!(counts().await, (1, 0));
        if !commits {
            origin.hold(Point::BeforeCommit).fail();
        }
        let commit = origin.commit(|| {
            origin.remove(&(1, 7));
            origin.put(pet(2, 7, "Rex"));
        });
        let outcome = bed
            .db
            .guard()
            .entry(&cache, (1, 7))
            .entry(&cache, (2, 7))
            .commit(commit)
            .await;
        assert_eq!(outcome.is_ok(), commits);
        assert_eq!(counts().await, if commits { (0, 1) } else { (1, 0) });
    }
}

#[tokio::test]
async fn a_long_list_is_stored_and_read_in_pieces_and_a_change_sends_no_more() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let origin = Memory::with(
        (0..9000)
            .map(|id| pet(1, id, "Rex"))
            .chain((0..10).map(|id| pet(2, id, "Rex"))),
    );
    let cache = origin.cache(&proxy.connect().await);
    cache.save(pet(3, 1, "Loads the scripts")).await.unwrap();
    let mut sent = Vec::new();
    for (owner, len) in [(1, 9000), (2, 10)] {
        names(&cache, owner).await;
        let before = (proxy.bytes_sent(), proxy.round_trips());
        cache.save(pet(owner, 5, "Max")).await.unwrap();
        sent.push((
            proxy.bytes_sent() - before.0,
            proxy.round_trips() - before.1,
        ));
        let list = cache.list(owner).await.unwrap();
        assert!(list.iter().map(|pet| pet.id).eq(0..len) && list[5].name == "Max");
    }
    assert_eq!((sent[0], origin.list_loads()), (sent[1], 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_list_is_whole_while_it_is_dropped_and_loaded_again() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((0..4500).map(|id| pet(1, id, ""))),
    );
    let (cache, other) = (origin.cache(&bed.db), origin.cache(&bed.connect().await));
    for round in 0..12 {
        names(&cache, 1).await;
        let reading = tokio::spawn(names(&cache, 1));
        tokio::time::sleep(std::time::Duration::from_millis(round * 4)).await;
        other.invalidate_list(1).await.unwrap();
        assert_eq!(reading.await.unwrap().len(), 4500);
    }
}

#[tokio::test]
async fn a_long_list_is_whole_when_its_slot_moves_between_two_pages() {
    let (cluster, origin) = (
        Cluster::start(),
        Memory::with((0..16_000).map(|id| pet(1, id, ""))),
    );
    let db = cluster.servers[0].builder().timeout(PATIENCE);
    let cache = origin.cache(&db.connect().await.unwrap());
    names(&cache, 1).await;
    let owner = &cluster.servers[cluster.owner("orm:{c:Pet:1}")];
    let (before, mut reading) = (owner.sent("hscan"), pin!(names(&cache, 1)));
    let ended = pause_when(|| owner.sent("hscan") >= before + 4, reading.as_mut()).await;
    assert!(ended.is_none());
    cluster.move_slot("orm:{c:Pet:1}", || {});
    assert_eq!((reading.await.len(), origin.list_loads()), (16_000, 1));
}

#[cached(origin = Memory<Seat>, list_by = "row", missing_ttl = "0s")]
#[derive(Clone, Serialize, Deserialize)]
struct Seat {
    row: u64,
    id: u8,
}

#[tokio::test]
async fn a_delete_during_a_lists_load_leaves_it_warm_where_absences_are_not_remembered() {
    let bed = Bed::new().await;
    let origin = Memory::with([1, 2].map(|id| Seat { row: 1, id }));
    let (cache, mut loading) = (origin.cache(&bed.db), origin.hold(Point::Read));
    let loader = cache.clone();
    let load = loading.catch(async move { loader.list(1).await }).await;
    cache.delete((1, 1)).await.unwrap();
    loading.go();
    load.await.unwrap().unwrap();
    let seats = cache.list(1).await.unwrap();
    assert_eq!((seats.len(), seats[0].id, origin.list_loads()), (1, 2, 1));
}

#[tokio::test]
async fn a_readers_absence_is_not_kept_for_as_long_as_a_list_that_is_loading() {
    let (bed, origin) = (Bed::new().await, Memory::with([Seat { row: 1, id: 1 }]));
    let (cache, mut loading) = (origin.cache(&bed.db), origin.hold(Point::Read));
    let loader = cache.clone();
    let _load = loading.catch(async move { loader.list(1).await }).await;
    for _ in 0..2 {
        assert!(cache.get((1, 3)).await.unwrap().is_none());
    }
    assert_eq!(origin.loads().len(), 2);
}

#[tokio::test]
async fn deleting_an_element_keeps_the_list_where_absences_are_not_remembered() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with([1, 2].map(|id| Seat { row: 1, id })),
    );
    let cache = origin.cache(&bed.db);
    cache.list(1).await.unwrap();
    cache.delete((1, 1)).await.unwrap();
    assert_eq!(
        (cache.list(1).await.unwrap().len(), origin.list_loads()),
        (1, 1)
    );
    for _ in 0..2 {
        assert!(cache.get(&(2, 1)).await.unwrap().is_none());
    }
    assert_eq!(origin.loads().len(), 2);
}

#[tokio::test]
async fn next_id_is_above_every_id_and_never_repeats() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 41, "Rex")]));
    let (here, there) = (origin.cache(&bed.db), origin.cache(&bed.connect().await));
    let ids = join_all((0..20).flat_map(|_| [here.next_id(1), there.next_id(1)])).await;
    assert_eq!(
        ids.into_iter().map(Result::unwrap).collect::<HashSet<_>>(),
        (42..82).collect()
    );
    here.clear().await.unwrap();
    assert_eq!(
        (
            here.next_id(1).await.unwrap(),
            here.next_id(2).await.unwrap()
        ),
        (82, 1)
    );

    let big = (1 << 53) + 1;
    here.create(pet(1, big, "Max")).await.unwrap();
    assert_eq!(here.next_id(1).await.unwrap(), big + 1);
    origin.put(pet(1, big + 9, "Kit"));
    here.invalidate(&(1, big + 9)).await.unwrap();
    assert_eq!(here.next_id(1).await.unwrap(), big + 10);

    let reads = here.stats();
    here.create(pet(1, big + 10, "Tom")).await.unwrap();
    assert_eq!(
        (here.next_id(1).await.unwrap(), here.stats()),
        (big + 11, reads)
    );
}

#[tokio::test]
async fn next_id_refuses_to_wrap() {
    #[cached(origin = Memory<Seat>, list_by = "row")]
    #[derive(Clone, Serialize, Deserialize)]
    struct Seat {
        row: u64,
        id: u8,
    }
    let bed = Bed::new().await;
    let seats = Memory::with([Seat { row: 1, id: 255 }]).cache(&bed.db);
    assert!(matches!(seats.next_id(1).await, Err(Error::Refused { .. })));
    let pets = Memory::with([pet(1, u64::MAX, "Rex")]).cache(&bed.db);
    assert!(matches!(pets.next_id(1).await, Err(Error::Refused { .. })));
}

#[tokio::test]
async fn a_list_lasts_its_ttl_however_long() {
    #[cached(origin = Memory<Tag>, list_by = "owner", ttl = "10d")]
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Tag {
        owner: u64,
        id: u64,
    }
    let server = testkit::Server::start();
    let cache = Memory::with([Tag { owner: 1, id: 1 }]).cache(&server.connect().await);
    cache.list(1).await.unwrap();
    let seconds: u64 = server.run(&["TTL", &server.keys("*Tag*")[0]]);
    assert!((8..10).contains(&(seconds / 86_400)), "{seconds}");
}

#[tokio::test]
async fn a_list_is_stored_around_the_writes_that_overlap_its_load() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((1..=4).map(|id| pet(1, id, "Old"))),
    );
    let cache = origin.cache(&bed.db);
    let mut early = origin.hold(Point::BeforeCommit);
    let before = early.catch(save(&cache, pet(1, 1, "Before"))).await;
    let mut loading = origin.hold(Point::Read);
    let load = loading.catch(names(&cache, 1)).await;
    early.go();
    before.await.unwrap().unwrap();
    cache.delete((1, 2)).await.unwrap();
    cache.create(pet(1, 9, "During")).await.unwrap();
    let mut late = origin.hold(Point::AfterCommit);
    let after = late.catch(save(&cache, pet(1, 3, "After"))).await;
    loading.go();
    load.await.unwrap();
    late.go();
    after.await.unwrap().unwrap();
    assert_eq!(names(&cache, 1).await, ["Before", "After", "Old", "During"]);
    assert_eq!(
        (cache.next_id(1).await.unwrap(), origin.list_loads()),
        (10, 1)
    );
}

#[tokio::test]
async fn a_list_load_does_not_cover_a_write_whose_row_is_unknown() {
    for begins_first in [true, false] {
        let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 1, "Old")]));
        let (cache, mut loading) = (origin.cache(&bed.db), origin.hold(Point::Read));
        let mut committing = origin.hold(Point::BeforeCommit);
        if begins_first {
            committing
                .catch(save(&cache, pet(1, 1, "New")))
                .await
                .abort();
        }
        let load = loading.catch(names(&cache, 1)).await;
        origin.put(pet(1, 1, "New"));
        if !begins_first {
            cache.invalidate((1, 1)).await.unwrap();
        }
        loading.go();
        load.await.unwrap();
        assert_eq!(names(&cache, 1).await, ["New"]);
    }
}

#[tokio::test]
async fn a_write_removes_the_lease_of_a_list_loader_that_would_overwrite_it() {
    let (bed, origin) = (Bed::new().await, Memory::with([pet(1, 1, "Rex")]));
    let key = format!("{}:{{c:Pet:1}}", bed.prefix);
    // This is the hash of a list that 0.1 is loading.
    run::<()>(
        &bed.db,
        &["HSET", &key, "{list}", "1labcdefghijkl9999999999999"],
    )
    .await;
    origin.cache(&bed.db).save(pet(1, 1, "Max")).await.unwrap();
    assert!(!run::<bool>(&bed.db, &["HEXISTS", &key, "{list}"]).await);
}
