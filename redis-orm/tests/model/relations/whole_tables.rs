//! Importing, clearing and following tables that have relations.

use futures_util::{TryStreamExt, stream};
use redis_orm::{Error, Exported};
use testkit::Bed;

use super::*;

#[tokio::test]
async fn records_that_refer_to_later_ones_are_imported_and_shared_referrers_are_surveyed_once() {
    let race = Race::new().await;
    let (from, to) = (
        race.theirs.table::<Commit>(),
        race.ours.scope("copy").table::<Commit>(),
    );
    let later = |id: u32| (id < 1200).then(|| Ref::new(id));
    fill(
        &from,
        (0..1200).rev().map(|id| Commit {
            id,
            parent: later(id + 1),
            merged: later(id + 2),
        }),
    )
    .await;
    let report = to.import(from.export()).await.unwrap();
    assert_eq!((report.created, report.failed), (1200, 0));
    assert!(race.run(async || (), to.delete(1199)).await.unwrap());
    assert_eq!(to.count().await.unwrap(), 0);
}

/// Adds links with these ids, each of which refers to the next, and the last to the first.
async fn ring(links: &Table<Link>, ids: std::ops::Range<u32>) {
    let (first, last) = (ids.start, ids.end - 1);
    let link = |id| Link {
        id,
        up: (id < last).then(|| Ref::new(id + 1)),
    };
    fill(links, ids.rev().map(link)).await;
    links
        .update(last)
        .set(Link::UP, Ref::new(first))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_cycle_is_imported_whole_or_reported_whole() {
    let bed = Bed::new().await;
    let (from, to) = (bed.db.table::<Link>(), bed.db.scope("copy").table::<Link>());
    for ids in [10..11, 11..13, 13..113, 200..203, 300..401] {
        ring(&from, ids).await;
    }
    let hanger = |id| Link {
        id,
        up: Some(Ref::new(11)),
    };
    fill(&from.with_ttl(HOUR), [hanger(0)]).await;
    fill(&from, [hanger(1)]).await;
    let mut records: Vec<Exported> = from.export().try_collect().await.unwrap();
    records.retain(|record| record.id != "202");

    let report = to
        .import(stream::iter(records.into_iter().map(Ok::<_, Error>)))
        .await
        .unwrap();
    assert_eq!((report.created, report.failed), (105, 103));
    for (at, (position, error)) in report.failures.iter().enumerate() {
        assert_eq!(*position, 105 + at);
        match at {
            0 | 1 => assert!(matches!(error, Error::Dangling { .. }), "{error}"),
            _ => assert!(error.to_string().contains("a cycle of 101"), "{error}"),
        }
    }
    let whole = Vec::from_iter((0..2).chain(10..113));
    assert_eq!(to.all().ids().await.unwrap(), whole);
    assert_clean(&to).await;
}

#[tokio::test]
async fn any_amount_of_records_may_refer_to_ones_that_come_soon() {
    #[model(exclude = ["text"])]
    struct Chapter {
        id: u32,
        #[field(on_delete = "restrict")]
        notes: Option<Ref<Chapter>>,
        text: String,
    }
    let bed = Bed::new().await;
    let (from, to) = (bed.db.table(), bed.db.scope("copy").table::<Chapter>());
    let chapter = |id: u32| Chapter {
        id,
        notes: id.is_multiple_of(2).then(|| Ref::new(id + 1)),
        text: "x".repeat(if id.is_multiple_of(2) { 500_000 } else { 0 }),
    };
    fill(&from, (0..48).rev().map(chapter)).await;
    let report = to.import(from.export()).await.unwrap();
    assert_eq!((report.created, report.failed), (48, 0));
}

#[tokio::test]
async fn no_referrer_outlives_its_target_at_any_step_of_clear() {
    let race = Race::new().await;
    let db = &race.theirs.scope("a");
    busy_team(db, 30).await;
    let links = db.table::<Link>();
    let link = |id: u32| Link {
        id,
        up: id.checked_sub(1).map(Ref::new),
    };
    fill(&links, (0..40).map(link)).await;
    let (posts, mut next) = (db.table::<Post>(), 1000);
    let rival = async || {
        census(db).await;
        assert_clean(&links).await;
        next += 1;
        // It waits while the tables are emptied for the last time.
        _ = tokio::time::timeout(MOMENT, posts.create(post(next, 1))).await;
    };
    race.run(rival, race.ours.scope("a").clear()).await.unwrap();
    assert_eq!(census(db).await, [0; 3]);
    assert_eq!(links.count().await.unwrap(), 0);
}

#[tokio::test]
async fn clear_takes_cycles_restricted_records_and_damaged_referrers() {
    let bed = Bed::new().await;
    let db = &bed.db.scope("a");
    ring(&db.table(), 0..300).await;
    busy_team(db, 3).await;
    fill(
        &db.table(),
        [Pin {
            id: 1,
            post: Ref::new(1),
        }],
    )
    .await;
    let index = sibling(&db.table::<Post>().key(0), "index");
    by_hand::<()>(db, &["SET", &index, "x"]).await;
    db.clear().await.unwrap();
    assert_eq!(bed.keys(), [""; 0]);
}

#[tokio::test]
async fn a_cache_that_reads_a_table_sees_its_cascades_and_imports() {
    let bed = Bed::new().await;
    let (db, spare) = (&bed.db.scope("a"), &bed.db.scope("b"));
    let replies = db.table::<Reply>();
    let cache = db
        .value_cache::<u8, usize>("replies", HOUR)
        .reads::<Reply>();
    let cached = async || *cache.get_with(0, replies.count()).await.unwrap();
    for posts in [3, 400] {
        assert_eq!(cached().await, 0);
        busy_team(spare, posts).await;
        _ = db
            .table::<Team>()
            .import(spare.table::<Team>().export())
            .await
            .unwrap();
        _ = db
            .table::<Post>()
            .import(spare.table::<Post>().export())
            .await
            .unwrap();
        // This registers the table, so that the import does not.
        replies.create(Reply { post: Ref::new(0) }).await.unwrap();
        assert_eq!(cached().await, 1);
        _ = replies
            .import(spare.table::<Reply>().export())
            .await
            .unwrap();
        assert_eq!(cached().await, 2 * posts as usize + 1);
        for db in [db, spare] {
            db.table::<Team>().delete(1).await.unwrap();
        }
    }
    assert_eq!(cached().await, 0);
}

#[tokio::test]
async fn a_cache_that_reads_a_table_with_no_relation_sees_its_creates_and_imports() {
    let bed = Bed::new().await;
    let (teams, spare) = (bed.db.table::<Team>(), bed.db.scope("b").table::<Team>());
    let cache = bed
        .db
        .value_cache::<u8, usize>("teams", HOUR)
        .reads::<Team>();
    let cached = async || *cache.get_with(0, teams.count()).await.unwrap();
    for id in 1..4 {
        teams.create(team(id)).await.unwrap();
        assert_eq!(cached().await, id as usize);
    }
    fill(&spare, (4..9).map(team)).await;
    _ = teams.import(spare.export()).await.unwrap();
    assert_eq!(cached().await, 8);
}
