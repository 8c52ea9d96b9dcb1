//! What every write runs, and updates that refuse, are conditional or are shared.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use futures_util::future::join_all;
use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server};

use crate::fixtures::*;

#[model(before_save = tidy, validate = is_tidy, unique = "name")]
#[derive(Debug, Clone, PartialEq)]
struct Page {
    id: u8,
    name: String,
    #[field(created)]
    created: SystemTime,
    #[field(updated)]
    updated: Option<SystemTime>,
}

fn tidy(page: &mut Page) {
    page.name = page.name.trim().to_owned();
}

fn is_tidy(page: &Page) -> Result<(), &'static str> {
    if page.name.contains(' ') {
        Err("untidy")
    } else {
        Ok(())
    }
}

fn page(id: u8, name: &str) -> Page {
    Page {
        id,
        name: format!(" {name} "),
        created: UNIX_EPOCH,
        updated: None,
    }
}

#[tokio::test]
async fn every_write_runs_the_hook_and_only_a_change_moves_updated() {
    let bed = Bed::new().await;
    let pages = bed.db.table::<Page>();
    pages.validate(&page(1, "a")).await.unwrap();
    let mut last = pages.create(page(1, "a")).await.unwrap().into_inner();
    assert!(last.created > UNIX_EPOCH && last.updated == Some(last.created));
    for (way, name) in (0..6).flat_map(|way| [(way, format!("n{way}")), (way, format!("n{way}"))]) {
        let mut record = pages.get(1).await.unwrap().unwrap();
        let (new, mut tx) = (page(1, &name), bed.db.transaction());
        *record = new.clone();
        match way {
            0 => record.save().await.unwrap(),
            1 => _ = pages.update(1).set(Page::NAME, new.name).await.unwrap(),
            2 => assert_eq!(
                *pages.upsert(new).await.unwrap(),
                *pages.get(1).await.unwrap().unwrap()
            ),
            3 => {
                _ = pages
                    .all()
                    .update(|page| *page = new.clone())
                    .await
                    .unwrap()
            }
            4 => _ = tx.upsert(&pages, new),
            _ => tx.save(&mut record),
        }
        tx.commit().await.unwrap();
        let stored = pages.get(1).await.unwrap().unwrap().into_inner();
        assert_eq!(
            (&stored.name, stored.created),
            (&name, last.created),
            "{way}"
        );
        assert_eq!(stored.updated > last.updated, last.name != name, "{way}");
        assert!(stored.updated >= last.updated);
        last = stored;
    }
    assert!(pages.replace(page(1, "b")).await.unwrap().record.created > last.created);
    assert_clean(&pages).await;
}

#[tokio::test]
async fn a_refusing_closure_and_a_stale_tag_write_nothing() {
    let (_bed, users) = users(1).await;
    let tag = users.get(0).await.unwrap().unwrap().etag();
    let refusal = users.try_modify(0, |user| {
        user.age = 9;
        Err(anyhow::anyhow!("taken"))
    });
    assert_eq!(refusal.await.unwrap_err().to_string(), "taken");
    let add = |header: String| users.update(0).add(User::AGE, 1).if_match(header);
    refused!(add(format!("W/{tag}")).await, Error::Conflict { .. });
    assert_eq!(add(format!("\"x\", {tag}")).await.unwrap().age, 1);
    refused!(add(tag).await, Error::Conflict { .. });
    assert_eq!(add("*".into()).await.unwrap().age, 2);
}

#[tokio::test]
async fn concurrent_updates_share_saves_and_each_gets_its_own_result() {
    let server = Server::start();
    let (users, rival) = (
        server.connect().await.table::<User>(),
        server.connect().await.table::<User>(),
    );
    fill(&users, [user(0), user(1)]).await;
    let before = server.sent("evalsha");
    let updates = (0..300).map(|n| match n {
        100 => users.update(0).add(User::AGE, u32::MAX),
        200 => users.update(0).set(User::EMAIL, email(1)),
        201 => users.update(0).set(User::EMAIL, email(0)),
        _ if n % 3 == 0 => rival.update(0).add(User::AGE, 1),
        _ => users.update(0).add(User::AGE, 1),
    });
    let mut results = join_all(updates.map(IntoFuture::into_future)).await;
    assert!(server.sent("evalsha") - before < 40);
    results.remove(201).unwrap();
    refused!(results.remove(200), Error::Unique { .. });
    refused!(results.remove(100), Error::Overflow { .. });
    let mut records = Vec::from_iter(results.into_iter().map(Result::unwrap));
    records.sort_by_key(|record| record.age);
    assert!(records.iter().map(|record| record.age).eq(1..=297));
    refused!(records[295].save().await, Error::Conflict { .. });
    records[296].save().await.unwrap();
    assert_clean(&users).await;
}

#[tokio::test]
async fn queued_updates_do_not_wait_out_a_time_out_each() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let timeout = Duration::from_millis(500);
    let users = proxy
        .builder()
        .timeout(timeout)
        .connect()
        .await
        .unwrap()
        .table::<User>();
    users.create(user(0)).await.unwrap();
    proxy.stall();
    let started = Instant::now();
    let results =
        join_all((0..5000).map(|_| users.update(0).add(User::AGE, 1).into_future())).await;
    assert!(
        results
            .iter()
            .all(|result| result.as_ref().is_err_and(Error::is_outage))
    );
    assert!(started.elapsed() < 5 * timeout);
}

#[tokio::test]
async fn a_bulk_update_changes_each_match_once_though_it_moves_them() {
    let bed = Bed::new().await;
    let items = bed.db.table::<Item>();
    fill(&items, (0..700).map(item)).await;
    let later = || items.find(Item::STAMP.ge(100)).order_by(Item::STAMP.asc());
    assert_eq!(later().update(|item| item.stamp += 300).await.unwrap(), 600);
    assert_eq!(
        later()
            .limit(590)
            .update(|item| item.stamp += 300)
            .await
            .unwrap(),
        590
    );
    let moved = items.all().select((Item::ID, Item::STAMP)).await.unwrap();
    let times = |id| i64::from(id >= 100) + i64::from((100..690).contains(&id));
    assert!(
        moved
            .iter()
            .all(|&(id, stamp)| stamp == id + 300 * times(id))
    );
}

#[tokio::test]
async fn an_upsert_keeps_the_times_of_a_record_that_is_replaced_under_it() {
    let race = Race::new().await;
    let (ours, theirs) = (race.ours.table::<Page>(), race.theirs.table::<Page>());
    let (mut created, mut trips) = (ours.create(page(1, "a")).await.unwrap().created, 0);
    // The second round trip is the upsert's read of the record.
    let rival = async || {
        trips += 1;
        if trips <= 2 {
            created = theirs.replace(page(1, "b")).await.unwrap().record.created;
        }
    };
    race.run(rival, ours.upsert(page(1, "c"))).await.unwrap();
    let stored = theirs.get(1).await.unwrap().unwrap();
    assert_eq!((&*stored.name, stored.created), ("c", created));
}

#[tokio::test]
async fn a_bulk_update_and_a_tag_lose_no_change_that_comes_between_read_and_save() {
    let race = Race::new().await;
    let (ours, theirs) = (race.ours.table::<Item>(), race.theirs.table::<Item>());
    fill(&ours, (0..3).map(item)).await;
    let mut is_first = true;
    let rival = async || {
        if std::mem::take(&mut is_first) {
            theirs.update(1).add(Item::VIEWS, 10).await.unwrap();
            theirs.update(2).set(Item::GROUP, 1).await.unwrap();
        }
    };
    let update = ours.find(Item::GROUP.eq(0)).update(|item| item.views += 1);
    assert_eq!(race.run(rival, update).await.unwrap(), 2);
    assert_eq!(ours.all().select(Item::VIEWS).await.unwrap(), [1, 11, 0]);

    let (tag, mut is_first) = (ours.get(0).await.unwrap().unwrap().etag(), true);
    let rival = async || {
        if std::mem::take(&mut is_first) {
            theirs.update(0).add(Item::VIEWS, 10).await.unwrap();
        }
    };
    let update = ours.update(0).set(Item::VIEWS, 0).if_match(tag);
    refused!(
        race.run(rival, update.into_future()).await,
        Error::Conflict { .. }
    );
}
