//! `on_delete`: no referrer outlives its target.

mod cascades;
mod random;
mod rules;
mod whole_tables;

use redis_orm::prelude::*;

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

#[model]
struct Commit {
    id: u32,
    #[field(on_delete = "cascade")]
    parent: Option<Ref<Commit>>,
    #[field(on_delete = "cascade")]
    merged: Option<Ref<Commit>>,
}
