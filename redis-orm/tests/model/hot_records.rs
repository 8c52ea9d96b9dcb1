//! One record that changes between any two round trips of a call.

use redis_orm::Error;
use redis_orm::prelude::*;

use crate::fixtures::*;

type Change = fn(&mut OldItem);

/// Changes that leave the stamp alone: to a field with no index, and to one with another.
const ELSEWHERE: [Change; 2] = [|item| item.views += 1, |item| item.group += 1];
const STAMP: Change = |item| item.stamp += 1;

/// Each call changes a record, if it is there, as a program that lacks the index on `stamp`.
fn heat(race: &Race, id: i64, change: Change) -> impl AsyncFnMut() {
    let olds = race.theirs.table::<OldItem>();
    async move || match olds.modify(id, change).await {
        Ok(_) | Err(Error::NotFound { .. }) => {}
        Err(error) => panic!("{error}"),
    }
}

/// A table of the records 0 and 1, of which 1 is marked and has no entry for its stamp.
async fn marked() -> (Race, Table<Item>) {
    let race = Race::new().await;
    let items = race.ours.table();
    fill(&items, [item(0)]).await;
    fill(&race.theirs.table(), [old_item(1)]).await;
    (race, items)
}

async fn unbuilt() -> (Race, Table<Item>) {
    let race = Race::new().await;
    fill(&race.theirs.table(), (0..2).map(old_item)).await;
    let items = race.ours.table();
    (race, items)
}

async fn stamped(items: &Table<Item>) -> redis_orm::Result<Vec<i64>> {
    items.find(Item::STAMP.ge(0)).ids().await
}

#[tokio::test]
async fn a_query_finds_a_marked_record_whose_other_fields_keep_changing() {
    for change in ELSEWHERE {
        let (race, items) = marked().await;
        let query = items.find(Item::STAMP.ge(0).and(Item::GROUP.ge(0)));
        let ids = race.run(heat(&race, 1, change), query.ids()).await;
        assert_eq!(ids.unwrap(), [0, 1]);
        assert_clean(&items).await;
    }
}

#[tokio::test]
async fn mending_one_index_keeps_the_entries_of_the_others() {
    let (race, items) = marked().await;
    let (mut change, mut left) = (heat(&race, 1, ELSEWHERE[1]), 2);
    // The last change follows the first read of the record, so the retry is the last to write its entries.
    let rival = async || {
        if left > 0 {
            left -= 1;
            change().await;
        }
    };
    let ids = race.run(after(1, rival), stamped(&items)).await;
    assert_eq!(ids.unwrap(), [0, 1]);
    assert_eq!(items.find(Item::GROUP.eq(2)).ids().await.unwrap(), [1]);
    assert_clean(&items).await;
}

/// Sits out the first `trips`.
fn after(mut trips: usize, mut rival: impl AsyncFnMut()) -> impl AsyncFnMut() {
    async move || match trips {
        0 => rival().await,
        _ => trips -= 1,
    }
}

#[tokio::test]
async fn a_query_says_so_when_it_cannot_index_a_record() {
    let (race, items) = marked().await;
    let ids = race.run(heat(&race, 1, STAMP), stamped(&items)).await;
    refused!(ids, Error::Conflict { id, .. } if id == "1");
    assert_eq!(stamped(&items).await.unwrap(), [0, 1]);
}

#[tokio::test]
async fn a_query_does_not_mind_losing_to_a_writer_that_has_the_index() {
    let (race, items) = marked().await;
    let others = race.theirs.table::<Item>();
    let rival = async || _ = others.update(1).add(Item::STAMP, 1).await.unwrap();
    let ids = race.run(after(1, rival), stamped(&items)).await;
    assert_eq!(ids.unwrap(), [0, 1]);
    assert_clean(&items).await;
}

#[tokio::test]
async fn a_build_indexes_a_record_whose_other_fields_keep_changing() {
    for change in ELSEWHERE {
        let (race, items) = unbuilt().await;
        let built = race.run(heat(&race, 1, change), items.migrate()).await;
        assert_eq!(built.unwrap(), ["stamp"]);
        assert_eq!(stamped(&items).await.unwrap(), [0, 1]);
    }
}

#[tokio::test]
async fn a_build_names_the_record_that_it_cannot_index() {
    let (race, items) = unbuilt().await;
    let built = race.run(heat(&race, 1, STAMP), items.migrate()).await;
    refused!(built, Error::Conflict { id, .. } if id == "1");
    assert_eq!(items.migrate().await.unwrap(), ["stamp"]);
    assert_eq!(stamped(&items).await.unwrap(), [0, 1]);
}

#[tokio::test]
async fn repair_does_not_call_mended_what_it_could_not_write() {
    let (race, items) = marked().await;
    by_hand::<()>(&race.theirs, &["EXPIRE", &items.key(1), "3600"]).await;
    let repair = race.run(heat(&race, 1, STAMP), items.repair()).await;
    let repair = repair.unwrap();
    assert_eq!((repair.mended.len(), repair.left.len()), (0, 1));
    assert_eq!(items.repair().await.unwrap().mended, repair.left);
}

#[tokio::test]
async fn a_delete_takes_a_record_whose_other_fields_keep_changing() {
    let (race, items) = marked().await;
    let delete = items.find(Item::GROUP.eq(0)).delete();
    assert_eq!(race.run(heat(&race, 1, STAMP), delete).await.unwrap(), 2);
}

#[tokio::test]
async fn a_limited_delete_takes_a_record_whose_sort_field_keeps_changing() {
    let race = Race::new().await;
    let (items, others) = (race.ours.table::<Item>(), race.theirs.table::<Item>());
    fill(&items, (0..2).map(item)).await;
    let rival = async || _ = others.update(1).add(Item::STAMP, 1).await;
    let query = items.find(Item::GROUP.eq(0)).order_by(Item::STAMP.asc());
    assert_eq!(race.run(rival, query.limit(100).delete()).await.unwrap(), 2);
}

#[tokio::test]
async fn a_delete_spares_a_record_that_stops_matching() {
    let (race, items) = marked().await;
    let delete = items.find(Item::GROUP.eq(0)).delete();
    let deleted = race.run(heat(&race, 1, ELSEWHERE[1]), delete).await;
    assert_eq!(deleted.unwrap(), 1);
    assert_eq!(items.all().ids().await.unwrap(), [1]);
}

#[tokio::test]
async fn a_delete_finishes_its_walk_before_it_reports_a_conflict() {
    let race = Race::new().await;
    let (items, others) = (race.ours.table::<Item>(), race.theirs.table::<Item>());
    let spaced = |id| Item {
        stamp: id * 1000,
        ..item(id)
    };
    fill(&items, (0..700).map(spaced)).await;
    let rival = async || _ = others.update(350).add(Item::STAMP, 1).await.unwrap();
    let deleted = race
        .run(rival, items.find(Item::STAMP.ge(0)).delete())
        .await;
    refused!(deleted, Error::Conflict { id, .. } if id == "350");
    assert_eq!(items.all().ids().await.unwrap(), [350]);
}
