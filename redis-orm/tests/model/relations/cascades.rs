//! Cascades that take many steps: whole, killed midway, and under writers.

use std::pin::pin;

use futures_util::future::join_all;
use redis_orm::Error;
use testkit::{Bed, Proxy, Server, within};

use super::*;

#[tokio::test]
async fn a_cascade_of_any_size_goes_whole_or_is_refused_untouched() {
    for posts in [3, 500] {
        let bed = Bed::new().await;
        let db = if bed.is_cluster() {
            bed.db.scope("a")
        } else {
            bed.db.clone()
        };
        let (teams, whole) = (db.table::<Team>(), [1, posts as usize, 2 * posts as usize]);
        busy_team(&db, posts).await;
        let pin = db
            .table()
            .create(Pin {
                id: 1,
                post: Ref::new(posts - 1),
            })
            .await
            .unwrap();
        refused!(teams.delete(1).await, Error::Referenced { referrer_model, .. } if referrer_model == "Pin");
        pin.delete().await.unwrap();
        assert_eq!(census(&db).await, whole);

        let mut tx = db.transaction();
        tx.delete(teams.get(1).await.unwrap().unwrap());
        if posts > 100 {
            refused!(tx.commit().await, Error::Refused { .. });
            refused!(
                teams.replace(Team { id: 2, code: 1 }).await,
                Error::Refused { .. }
            );
            assert_eq!(census(&db).await, whole);
            assert!(teams.delete(1).await.unwrap());
        } else {
            tx.commit().await.unwrap();
        }
        assert_eq!(bed.keys(), [""; 0]);
    }
}

#[tokio::test]
async fn chains_of_any_depth_and_short_cycles_go_and_a_long_cycle_stays() {
    let bed = Bed::new().await;
    let links = bed.db.table::<Link>();
    for (length, is_cycle) in [(1, true), (5, true), (900, false), (350, true), (900, true)] {
        fill(
            &links,
            (0..length).map(|id: u32| Link {
                id,
                up: id.checked_sub(1).map(Ref::new),
            }),
        )
        .await;
        links
            .update(0)
            .set(Link::UP, is_cycle.then(|| Ref::new(length - 1)))
            .await
            .unwrap();
        if is_cycle && length > 100 {
            refused!(links.delete(0).await, Error::Refused { .. });
            assert_eq!(links.count().await.unwrap(), length as usize);
            links.update(0).set(Link::UP, None).await.unwrap();
        }
        assert!(links.delete(0).await.unwrap());
        assert_eq!(links.count().await.unwrap(), 0);
    }
}

#[tokio::test]
async fn a_cascade_that_is_killed_at_any_step_leaves_no_orphan_and_can_be_repeated() {
    let server = Server::start();
    let proxy = Proxy::to(&server);
    let (ours, theirs) = (proxy.connect().await, server.connect().await);
    busy_team(&theirs, 700).await;
    let (teams, mut posts) = (ours.table::<Team>(), 700);
    for trips in 1.. {
        run_for(&proxy, trips, pin!(teams.delete(1))).await;
        posts = census(&theirs).await[1];
        if posts < 600 {
            break;
        }
    }
    assert!(posts > 0);
    refused!(
        theirs.table().create(post(9999, 1)).await,
        Error::Dangling { .. }
    );
    assert!(theirs.table::<Team>().delete(1).await.unwrap());
    assert_eq!(census(&theirs).await, [0; 3]);
}

async fn is_marked(db: &Db, key: &str) -> bool {
    by_hand(db, &["HEXISTS", key, "@deleting"]).await
}

#[tokio::test]
async fn a_cascade_ends_under_writers_who_add_referrers_at_every_depth() {
    let race = Race::new().await;
    let (db, mut next) = (&race.theirs, 1000);
    busy_team(db, 400).await;
    fill(&db.table(), (0..600).map(|_| Reply { post: Ref::new(0) })).await;
    let (teams, posts, replies) = (db.table::<Team>(), db.table::<Post>(), db.table::<Reply>());
    let rival = async || {
        // Once the removal has begun, these are more than one step takes.
        let count = if is_marked(db, &teams.key(1)).await {
            200
        } else {
            1
        };
        next += count;
        posts
            .create_many((next..next + count).map(|id| post(id, 1)))
            .await
            .unwrap();
        let more = (0..count).map(|_| Reply { post: Ref::new(0) });
        replies.create_many(more).await.unwrap();
    };
    let delete = race.ours.table::<Team>();
    assert!(race.run(rival, delete.delete(1)).await.unwrap());
    assert_eq!(census(db).await, [0; 3]);
}

#[tokio::test]
async fn a_record_is_moved_away_from_a_cascade_with_all_its_referrers_or_not_at_all() {
    let race = Race::new().await;
    let db = &race.theirs;
    busy_team(db, 700).await;
    db.table().create(team(2)).await.unwrap();
    db.table().create(post(9999, 2)).await.unwrap();
    let (teams, posts, replies) = (db.table::<Team>(), db.table::<Post>(), db.table::<Reply>());
    let (mut moved_posts, mut moved_replies) = (0, 0);
    // Between two steps, it moves the very post or reply that the cascade has come to.
    let rival = async || {
        let next = posts
            .find(Post::TEAM.eq(Ref::new(1)))
            .first()
            .await
            .unwrap();
        let Some(mut post) = next else { return };
        if !is_marked(db, &teams.key(1)).await {
            return;
        }
        post.team = Ref::new(2);
        match post.save().await {
            Ok(()) => moved_posts += 1,
            refusal => {
                refused!(refusal, Error::Conflict { .. });
                let first = replies.find(Reply::POST.eq(&post)).limit(1);
                moved_replies += first
                    .update(|reply| reply.post = Ref::new(9999))
                    .await
                    .unwrap();
            }
        }
    };
    let delete = race.ours.table::<Team>();
    assert!(race.run(rival, delete.delete(1)).await.unwrap());
    assert!(
        moved_posts > 0 && moved_replies > 0,
        "{moved_posts} {moved_replies}"
    );
    assert_eq!(
        census(db).await,
        [1, 1 + moved_posts, 2 * moved_posts + moved_replies]
    );
}

#[tokio::test]
async fn a_conditional_delete_conflicts_before_it_removes_anything_or_not_at_all() {
    let race = Race::new().await;
    let db = &race.theirs;
    busy_team(db, 400).await;
    let (ours, teams) = (race.ours.table::<Team>(), db.table::<Team>());

    let (stale, mut trips) = (ours.get(1).await.unwrap().unwrap(), 0);
    // The first round trips find that the cascade is long.
    let change_early = async || {
        trips += 1;
        if trips == 3 {
            teams.update(1).set(Team::CODE, 5).await.unwrap();
        }
    };
    refused!(
        race.run(change_early, stale.delete()).await,
        Error::Conflict { .. }
    );
    assert_eq!(census(db).await, [1, 400, 800]);

    let (fresh, mut refusals) = (ours.get(1).await.unwrap().unwrap(), 0);
    let change_late = async || {
        if is_marked(db, &teams.key(1)).await {
            let mut changed = teams.get(1).await.unwrap().unwrap();
            changed.code += 1;
            refused!(changed.save().await, Error::Conflict { .. });
            refused!(teams.replace(team(1)).await, Error::Conflict { .. });
            refusals += 1;
        }
    };
    assert!(race.run(change_late, fresh.delete()).await.unwrap());
    assert!(refusals > 0);
    assert_eq!(census(db).await, [0; 3]);
}

#[tokio::test]
async fn a_restricting_referrer_that_comes_late_stops_a_cascade_and_frees_what_is_left() {
    let race = Race::new().await;
    let db = &race.theirs;
    busy_team(db, 400).await;
    let (teams, pins) = (db.table::<Team>(), db.table::<Pin>());
    let rival = async || {
        if is_marked(db, &teams.key(1)).await {
            pins.upsert(Pin {
                id: 1,
                post: Ref::new(99),
            })
            .await
            .unwrap();
        }
    };
    let delete = race.ours.table::<Team>();
    refused!(
        race.run(rival, delete.delete(1)).await,
        Error::Referenced { .. }
    );
    assert_clean(&pins).await;
    teams.update(1).set(Team::CODE, 5).await.unwrap();
    db.table().create(post(9999, 1)).await.unwrap();
}

#[tokio::test]
async fn the_mark_of_a_dead_cascade_holds_up_updates_for_a_time_out_and_then_lapses() {
    /// Updates share a save only if they change no unique field.
    #[model(name = "team:/", unique = "code", exclude = ["rank"])]
    struct RankedTeam {
        id: u32,
        code: u32,
        rank: Option<u8>,
    }
    let bed = Bed::new().await;
    let builder = bed.builder().timeout(20 * MOMENT);
    let db = builder.connect().await.unwrap().scope("a");
    busy_team(&db, 1).await;
    let teams = db.table::<RankedTeam>();
    let key = teams.key(1);
    let updates =
        || join_all((0..20).map(|_| teams.update(1).set(RankedTeam::RANK, 5).into_future()));

    by_hand::<()>(&db, &["HSET", &key, "@deleting", "99999999999999"]).await;
    for result in within("the updates give up", updates()).await {
        refused!(result, Error::Conflict { .. });
    }
    by_hand::<()>(&db, &["HSET", &key, "@deleting", "1"]).await;
    assert!(updates().await.iter().all(Result::is_ok));
    db.table().create(post(9, 1)).await.unwrap();
}
