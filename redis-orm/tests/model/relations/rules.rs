//! What may refer to a record, and what keeps it from going.

use redis_orm::{Error, Fault};
use testkit::Bed;

use super::*;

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

#[tokio::test]
async fn a_target_cannot_go_while_its_relation_is_unbuilt() {
    let bed = Bed::new().await;
    let db = bed.db.scope("a");
    let (teams, posts) = (db.table::<Team>(), db.table::<Post>());
    fill(&teams, [team(1), team(2)]).await;
    fill(
        &db.table(),
        [OldPost {
            id: 1,
            team: Ref::new(1),
        }],
    )
    .await;
    posts.create(post(2, 2)).await.unwrap();
    refused!(teams.delete(1).await, Error::IndexNotReady { .. });
    posts.migrate().await.unwrap();
    teams.delete(1).await.unwrap();
    assert_eq!(posts.all().ids().await.unwrap(), [2]);
}

#[tokio::test]
async fn a_save_of_no_change_does_not_keep_its_record_from_a_cascade_in_the_same_call() {
    let bed = Bed::new().await;
    let links = bed.db.table::<Link>();
    let link = |id, up: Option<u32>| Link {
        id,
        up: up.map(Ref::new),
    };
    fill(&links, [link(0, None), link(1, Some(0))]).await;
    let mut unchanged = links.get(1).await.unwrap().unwrap();
    // The crowd makes the last two writes share a call.
    let crowd = futures_util::future::join_all((2..20).map(|id| links.create(link(id, None))));
    let (_, saved, deleted) = tokio::join!(biased; crowd, unchanged.save(), links.delete(0));
    assert_eq!((saved.unwrap(), deleted.unwrap()), ((), true));
    assert_eq!(links.all().ids().await.unwrap(), Vec::from_iter(2..20));
}
