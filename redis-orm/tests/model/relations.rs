//! `on_delete`: no referrer outlives its target.

use std::pin::pin;

use redis_orm::prelude::*;
use redis_orm::{Error, Fault};
use testkit::{Bed, Proxy, Server};

use crate::fixtures::*;

#[model(name = "team:/", unique = "code")]
struct Team {
    id: u32,
    code: u32,
}

#[model]
struct Member {
    id: u32,
    #[field(on_delete = "restrict")]
    team: Option<Ref<Team>>,
}

#[model(name = "post")]
struct Post {
    id: u32,
    #[field(on_delete = "cascade")]
    team: Ref<Team>,
}

/// A [`Post`] in a program from before the relation.
#[model(name = "post")]
struct OldPost {
    id: u32,
    team: Ref<Team>,
}

#[model]
struct Reply {
    #[field(on_delete = "cascade")]
    post: Ref<Post>,
}

#[model]
struct Pin {
    id: u32,
    #[field(on_delete = "restrict")]
    post: Ref<Post>,
}

#[model]
struct Link {
    id: u32,
    #[field(on_delete = "cascade")]
    up: Option<Ref<Link>>,
}

fn team(id: u32) -> Team {
    Team { id, code: id }
}

fn post(id: u32, team: u32) -> Post {
    Post {
        id,
        team: Ref::new(team),
    }
}

/// Gives team 1 this many posts, each with two replies.
async fn busy_team(db: &Db, posts: u32) {
    db.table().create(team(1)).await.unwrap();
    fill(&db.table(), (0..posts).map(|id| post(id, 1))).await;
    fill(
        &db.table(),
        (0..2 * posts).map(|n| Reply {
            post: Ref::new(n / 2),
        }),
    )
    .await;
}

/// The numbers of teams, posts and replies, none of which may dangle.
async fn census(db: &Db) -> [usize; 3] {
    assert_clean(&db.table::<Post>()).await;
    assert_clean(&db.table::<Reply>()).await;
    let counts = tokio::try_join!(
        db.table::<Team>().all().count(),
        db.table::<Post>().all().count(),
        db.table::<Reply>().all().count()
    );
    counts.unwrap().into()
}

#[tokio::test]
async fn a_target_must_exist_and_restrict_keeps_it() {
    let bed = Bed::new().await;
    let db = bed.db.scope("a");
    let (teams, members) = (db.table::<Team>(), db.table::<Member>());
    let member = |id, team| Member {
        id,
        team: Some(Ref::new(team)),
    };
    refused!(members.create(member(7, 1)).await, Error::Dangling { .. });
    teams.with_ttl(HOUR).create(team(1)).await.unwrap();
    refused!(
        members.validate(&member(7, 1)).await,
        Error::Dangling { .. }
    );
    teams.persist(1).await.unwrap();
    let mut seven = members.create(member(7, 1)).await.unwrap();
    refused!(
        members.update(7).set(Member::TEAM, Ref::new(2)).await,
        Error::Dangling { .. }
    );

    refused!(teams.delete(1).await, Error::Referenced { referrer, .. } if referrer == "7");
    refused!(teams.expire(1, HOUR).await, Error::Referenced { .. });
    refused!(
        teams.with_ttl(HOUR).upsert(team(1)).await,
        Error::Referenced { .. }
    );
    refused!(
        teams.replace(Team { id: 2, code: 1 }).await,
        Error::Referenced { .. }
    );
    teams.replace(team(1)).await.unwrap();

    let mut tx = db.transaction();
    seven.team = Some(Ref::new(2));
    tx.delete(teams.get(1).await.unwrap().unwrap());
    tx.save(&mut seven);
    tx.create(&teams, team(2));
    tx.commit().await.unwrap();

    members.expire(7, MOMENT).await.unwrap();
    gone(&db, &members.key(7)).await;
    let mut tx = db.transaction();
    tx.create(&members, member(8, 2));
    tx.delete(teams.get(2).await.unwrap().unwrap());
    refused!(tx.commit().await, Error::Dangling { .. });
    assert!(teams.delete(2).await.unwrap());
    nothing_is_left(&bed).await;
}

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

#[tokio::test]
async fn a_cascade_ends_under_writers_and_spares_what_they_move_away() {
    let race = Race::new().await;
    let (db, mut next, mut moved) = (&race.theirs, 1000, 0);
    busy_team(db, 400).await;
    db.table().create(team(2)).await.unwrap();
    fill(&db.table(), (0..600).map(|_| Reply { post: Ref::new(0) })).await;
    let posts = db.table::<Post>();
    let rival = async || {
        next += 1;
        _ = posts.create(post(next, 1)).await;
        _ = db
            .table()
            .create(Reply {
                post: Ref::new(next),
            })
            .await;
        // Once the cascade is among the replies of the first post, that post moves to the other team.
        if by_hand(db, &["HEXISTS", &posts.key(0), "@deleting"]).await {
            posts.update(0).set(Post::TEAM, Ref::new(2)).await.unwrap();
            moved += 1;
        }
    };
    assert!(
        race.run(rival, race.ours.table::<Team>().delete(1))
            .await
            .unwrap()
    );
    assert_eq!((moved, &census(db).await[..2]), (1, &[1, 1][..]));
    db.table()
        .create(Reply { post: Ref::new(0) })
        .await
        .unwrap();
}

#[tokio::test]
async fn migrate_reports_what_dangles_and_then_binds_every_program() {
    let bed = Bed::new().await;
    let db = bed.db.scope("a");
    let (teams, old, new) = (
        db.table::<Team>(),
        db.table::<OldPost>(),
        db.table::<Post>(),
    );
    old.create(OldPost {
        id: 1,
        team: Ref::new(1),
    })
    .await
    .unwrap();
    refused!(new.migrate().await, Error::Dangling { target, .. } if target == "1");
    assert_eq!(
        new.check().await.unwrap()[0].fault,
        Fault::Dangling("team".into())
    );
    teams.create(team(1)).await.unwrap();
    new.migrate().await.unwrap();
    refused!(
        old.create(OldPost {
            id: 2,
            team: Ref::new(9)
        })
        .await,
        Error::Mismatch { .. }
    );
    let mut unchanged = old.get(1).await.unwrap().unwrap();
    let mut tx = db.transaction();
    tx.save(&mut unchanged);
    tx.delete(teams.get(1).await.unwrap().unwrap());
    refused!(tx.commit().await, Error::Referenced { .. });
    teams.delete(1).await.unwrap();
    assert_eq!(old.count().await.unwrap(), 0);
}

#[tokio::test]
async fn a_relation_across_slots_is_refused() {
    let bed = Bed::new().await;
    let db = bed.builder().forbid_cross_slot().connect().await.unwrap();
    refused!(db.table().create(post(1, 1)).await, Error::Refused { .. });
    refused!(db.table::<Post>().migrate().await, Error::Refused { .. });
    assert_eq!(bed.keys(), [""; 0]);
}

#[tokio::test]
async fn a_long_cascade_keeps_its_condition() {
    let race = Race::new().await;
    busy_team(&race.theirs, 400).await;
    let (stale, teams) = (
        race.ours.table::<Team>().get(1).await.unwrap().unwrap(),
        race.theirs.table::<Team>(),
    );
    let change_once_marked = async || {
        if by_hand(&race.theirs, &["HEXISTS", &teams.key(1), "@deleting"]).await {
            teams.update(1).set(Team::CODE, 5).await.unwrap();
        }
    };
    refused!(
        race.run(change_once_marked, stale.delete()).await,
        Error::Conflict { .. }
    );
    assert_eq!(census(&race.theirs).await[0], 1);
    race.theirs.table().create(post(9999, 1)).await.unwrap();
}

#[model]
struct Commit {
    id: u32,
    #[field(on_delete = "cascade")]
    parent: Option<Ref<Commit>>,
    #[field(on_delete = "cascade")]
    merged: Option<Ref<Commit>>,
}

#[tokio::test]
async fn records_that_refer_to_later_ones_are_imported_and_shared_referrers_are_surveyed_once() {
    let race = Race::new().await;
    let (from, to) = (
        race.theirs.table::<Commit>(),
        race.ours.scope("copy").table::<Commit>(),
    );
    let later = |id: u32| (id < 400).then(|| Ref::new(id));
    fill(
        &from,
        (0..400).rev().map(|id| Commit {
            id,
            parent: later(id + 1),
            merged: later(id + 2),
        }),
    )
    .await;
    let report = to.import(from.export()).await.unwrap();
    assert_eq!((report.created, report.failed), (400, 0));
    assert!(race.run(async || (), to.delete(399)).await.unwrap());
    assert_eq!(to.count().await.unwrap(), 0);
}

#[tokio::test]
async fn writes_that_share_a_call_cannot_refer_to_a_record_and_give_it_a_lifetime() {
    let bed = Bed::new().await;
    let links = bed.db.table::<Link>().with_ttl(HOUR);
    bed.db
        .table()
        .create(Link { id: 0, up: None })
        .await
        .unwrap();
    let others = (2..20).map(|id| Link { id, up: None });
    let last = [
        Link {
            id: 1,
            up: Some(Ref::new(0)),
        },
        Link { id: 0, up: None },
    ];
    let mut results =
        futures_util::future::join_all(others.chain(last).map(|link| links.upsert(link))).await;
    refused!(results.pop().unwrap(), Error::Referenced { .. });
    assert_clean(&links).await;
}
