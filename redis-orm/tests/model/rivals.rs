//! Calls that walk a table end, though a writer keeps adding to it.

use futures_util::{StreamExt, TryStreamExt};
use redis_orm::prelude::*;
use redis_orm::{Error, Query};

use crate::fixtures::*;

/// More than any one step of a query looks at.
const MANY: usize = 1100;
/// An id, or a stamp, that sorts after all that a writer adds.
const FAR: i64 = 1 << 40;

/// Each call creates the next `size` records.
fn writer<M: Model>(
    db: &Db,
    size: usize,
    mut values: impl Iterator<Item = M>,
) -> impl AsyncFnMut() {
    let table = db.table::<M>();
    async move || fill(&table, Vec::from_iter(values.by_ref().take(size))).await
}

fn downwards() -> impl Iterator<Item = i64> {
    (1..).map(|n: i64| -n)
}

async fn race_over(ids: impl IntoIterator<Item = i64>) -> (Race, Table<Item>) {
    let race = Race::new().await;
    let items = race.ours.table();
    fill(&items, ids.into_iter().map(item)).await;
    (race, items)
}

/// The ids that a stream gives while `consume` is called with each.
async fn streamed(query: Query<Item>, mut consume: impl AsyncFnMut(i64)) -> Vec<i64> {
    let (mut rows, mut ids) = (query.stream().take(2000), Vec::new());
    while let Some(row) = rows.try_next().await.unwrap() {
        ids.push(row.id);
        consume(row.id).await;
    }
    assert!(ids.len() < 2000, "the stream follows its consumer");
    ids
}

#[tokio::test]
async fn a_stream_leaves_out_what_its_consumer_creates_past_its_end() {
    let (_race, items) = race_over(0..300).await;
    let create = async |id| _ = items.create(item(id)).await.unwrap();
    let up = streamed(items.all(), async |id| create(id + 300).await).await;
    assert_eq!(up, Vec::from_iter(0..300));
    let query = items.all().order_by(Item::STAMP.desc());
    let down = streamed(query, async |id| create(id - 600).await).await;
    assert_eq!(down, Vec::from_iter((0..600).rev()));
}

#[tokio::test]
async fn a_stream_ends_though_its_consumer_moves_each_row_ahead() {
    let (_race, items) = race_over(0..300).await;
    let query = items.all().order_by(Item::STAMP.asc());
    let touch = async |id| _ = items.update(id).add(Item::STAMP, 300).await.unwrap();
    assert_eq!(streamed(query.clone(), touch).await, Vec::from_iter(0..300));

    // Now the rows land before the last one.
    items.create(item(FAR)).await.unwrap();
    let ids = streamed(query, touch).await;
    assert_eq!(ids[..300], Vec::from_iter(0..300));
    assert_eq!(ids.iter().position(|&id| id == FAR), Some(ids.len() - 1));
}

#[tokio::test]
async fn each_range_of_a_query_has_its_own_end() {
    let (race, items) = race_over(0..1500).await;
    items.update(7).set(Item::GROUP, 4).await.unwrap();
    let spread = (1500..).map(|id| Item {
        group: id as u8 % 3 * 2,
        ..item(id)
    });
    let query = items.find(Item::GROUP.any_of([0, 2, 4]));
    let ids = query.order_by(Item::GROUP.asc()).ids();
    let ids = race.run(writer(&race.theirs, 30, spread), ids).await;
    let expected = (0..1500).filter(|&id| id != 7).chain([7]);
    assert_eq!(ids.unwrap(), Vec::from_iter(expected));
}

#[tokio::test]
async fn a_query_gives_the_rows_that_were_there_under_a_bulk_writer() {
    let (race, items) = race_over(0..1500).await;
    let mut write = writer(&race.theirs, MANY, (1500..).map(item));
    let listed = race.run(&mut write, items.all().list()).await;
    assert_eq!(listed.unwrap().len(), 1500);

    let filtered = items.find(Item::GROUP.eq(0).and(Item::STAMP.ge(0)));
    let before = items.count().await.unwrap();
    let counted = race.run(&mut write, filtered.clone().count()).await;
    assert_eq!(counted.unwrap(), before);

    let sorted = filtered.order_by(Item::GROUP.asc());
    let first = sorted.order_by(Item::STAMP.asc()).limit(2).ids();
    assert_eq!(race.run(&mut write, first).await.unwrap(), [0, 1]);
}

#[tokio::test]
async fn a_query_ends_though_a_bulk_writer_adds_rows_before_its_last() {
    let (race, items) = race_over((0..1500).chain([FAR])).await;
    let mut write = writer(&race.theirs, MANY, (1500..).map(item));
    let ids = race.run(&mut write, items.all().offset(1).ids()).await;
    let ids = ids.unwrap();
    let expected = (1..ids.len() as i64).chain([FAR]);
    assert_eq!(ids, Vec::from_iter(expected));

    let sorted = items.all().order_by(Item::GROUP.asc());
    let first = sorted.order_by(Item::STAMP.asc()).limit(2).ids();
    assert_eq!(race.run(write, first).await.unwrap(), [0, 1]);
}

#[tokio::test]
async fn a_delete_spares_the_records_with_later_ids() {
    for filter in [Filter::all(), Item::GROUP.eq(0)] {
        let (race, items) = race_over((0..1500).chain([FAR])).await;
        let write = writer(&race.theirs, MANY, (1500..).map(item));
        let deleted = race.run(write, items.find(filter).delete()).await;
        assert_eq!(deleted.unwrap(), 1501);
        assert_eq!(items.all().limit(1).ids().await.unwrap(), [1500]);
    }
}

/// Ids that go on from those of a table with `0..600` and [`FAR`], and how many to write for each round
/// trip: `bulk` before its last record, or a few before its first, where a backward walk meets them.
fn new_ids(bulk: usize) -> [(Box<dyn Iterator<Item = i64>>, usize); 2] {
    [(Box::new(600..), bulk), (Box::new(downwards()), 20)]
}

async fn assert_all_are_indexed(items: &Table<Item>) {
    let indexed = items.find(Item::STAMP.le(FAR)).count().await.unwrap();
    assert_eq!(indexed, items.count().await.unwrap());
}

#[tokio::test]
async fn a_build_ends_under_a_bulk_writer_that_lacks_the_index() {
    // A page of 256 records takes three round trips.
    for (ids, size) in new_ids(90) {
        let race = Race::new().await;
        fill(&race.theirs.table(), (0..600).chain([FAR]).map(old_item)).await;
        let items = race.ours.table::<Item>();
        let write = writer(&race.theirs, size, ids.map(old_item));
        assert_eq!(race.run(write, items.migrate()).await.unwrap(), ["stamp"]);
        assert_all_are_indexed(&items).await;
    }
}

#[tokio::test]
async fn a_query_that_reindexes_ends_though_more_records_are_marked() {
    for (ids, size) in new_ids(300) {
        let (race, items) = race_over([FAR + 1]).await;
        fill(&race.theirs.table(), (0..600).chain([FAR]).map(old_item)).await;
        let write = writer(&race.theirs, size, ids.map(old_item));
        let count = items.find(Item::STAMP.between(0, 599)).count();
        assert_eq!(race.run(write, count).await.unwrap(), 600);
    }
}

#[tokio::test]
async fn marks_do_not_pile_up_from_one_index_to_the_next() {
    #[model(name = "item")]
    struct Wide {
        id: i64,
        group: u8,
        stamp: i64,
        views: u32,
        rank: Option<u8>,
    }
    let race = Race::new().await;
    let wides = race.ours.table::<Wide>();
    wides.migrate().await.unwrap();
    fill(&race.theirs.table(), (0..1000).map(old_item)).await;
    let write = writer(&race.theirs, 256, (1000..).map(old_item));
    let filter = Wide::STAMP.lt(1000).and(Wide::VIEWS.eq(0));
    let count = wides.find(filter.and(Wide::RANK.is_none())).count();
    assert_eq!(race.run(write, count).await.unwrap(), 1000);
}

#[tokio::test]
async fn a_check_ends_under_a_writer_and_misses_nothing() {
    let race = Race::new().await;
    let users = race.ours.table::<User>();
    fill(&users, (0..300).map(user)).await;
    by_hand::<()>(&race.theirs, &["DEL", &users.key(1)]).await;
    by_hand::<()>(&race.theirs, &["HSET", &users.key(2), "age", "9"]).await;
    let write = writer(&race.theirs, 5, (300..).map(user));
    let problems = race.run(write, users.check()).await.unwrap();
    let ids: Vec<_> = problems.iter().map(|problem| &problem.id).collect();
    assert_eq!(ids, ["1", "2"]);
}

#[tokio::test]
async fn a_drop_is_not_fed_by_the_programs_that_lack_the_index() {
    let (race, _) = race_over(0..600).await;
    let olds = race.ours.table::<OldItem>();
    let (others, mut next) = (race.theirs.table::<OldItem>(), 599);
    let mut create = writer(&race.theirs, 300, (600..).map(old_item));
    let write = async || {
        create().await;
        others.update(next).add(OldItem::VIEWS, 1).await.unwrap();
        next -= 1;
    };
    assert!(race.run(write, olds.drop_index("stamp")).await.unwrap());
    let index = sibling(&olds.key(0), "index");
    let members: usize = by_hand(&race.theirs, &["ZCARD", &index]).await;
    assert_eq!(members, 2 * olds.count().await.unwrap());
    assert_clean(&olds).await;
}

#[tokio::test]
async fn a_drop_gives_way_to_a_writer_that_declares_the_index() {
    let (race, items) = race_over(0..2000).await;
    let olds = race.ours.table::<OldItem>();
    let write = writer(&race.theirs, 300, (2000..).map(item));
    race.run(write, olds.drop_index("stamp")).await.unwrap();
    let count = items.find(Item::STAMP.ge(0)).count();
    refused!(count.await, Error::IndexNotReady { .. });
    assert_eq!(items.migrate().await.unwrap(), ["stamp"]);
    assert_all_are_indexed(&items).await;
    assert_clean(&items).await;
}
