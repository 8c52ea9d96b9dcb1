//! Creating, reading, changing and deleting single records.

use std::collections::BTreeMap;

use redis_orm::Error;
use redis_orm::prelude::*;
use serde_json::json;
use testkit::Bed;

use crate::fixtures::*;

#[tokio::test]
async fn a_record_is_a_readable_hash_and_leaves_nothing_when_deleted() {
    let (bed, users) = users(0).await;
    let ann = users.create(user(1)).await.unwrap();
    assert_eq!(users.get(1).await.unwrap(), Some(ann.clone()));
    assert_eq!(
        users.get_by(User::EMAIL, email(1)).await.unwrap(),
        Some(ann.clone())
    );
    assert_eq!(users.key(1), format!("{}:{{m:User}}:r:1", bed.prefix));
    let mut hash: BTreeMap<String, String> = by_hand(&bed.db, &["HGETALL", &users.key(1)]).await;
    assert!(hash.remove("@v").is_some());
    assert_eq!(
        json!(hash),
        json!({"id": "1", "email": email(1), "city": "Oslo", "age": "1"})
    );

    assert!(ann.delete().await.unwrap());
    assert!(!users.delete(1).await.unwrap() && !users.exists(1).await.unwrap());
    refused!(
        users.update(1).add(User::AGE, 1).await,
        Error::NotFound { .. }
    );
    nothing_is_left(&bed).await;
}

#[tokio::test]
async fn save_moves_the_index_entries_of_what_changed() {
    let (_bed, users) = users(3).await;
    let mut ann = users.get(1).await.unwrap().unwrap();
    (ann.city, ann.email) = ("Lyon".into(), "new@example.com".into());
    ann.save().await.unwrap();
    ann.bio = Some("hello".into());
    ann.save().await.unwrap();
    assert_eq!(users.get(1).await.unwrap(), Some(ann));
    assert_eq!(
        users.find(User::CITY.eq("Lyon")).ids().await.unwrap(),
        [0, 1]
    );
    assert_eq!(users.find(User::CITY.eq("Oslo")).count().await.unwrap(), 0);
    users.create(User { id: 9, ..user(1) }).await.unwrap();
    assert_clean(&users).await;
}

#[tokio::test]
async fn a_stale_record_can_neither_save_nor_delete_nor_come_back() {
    let (_bed, users) = users(2).await;
    let mut stale = users.get(1).await.unwrap().unwrap();
    users.update(1).set(User::BIO, "changed").await.unwrap();
    stale.age = 99;
    refused!(stale.save().await, Error::Conflict { .. });
    refused!(stale.clone().delete().await, Error::Conflict { .. });
    stale.reload().await.unwrap();
    assert_eq!((stale.age, stale.bio.as_deref()), (1, Some("changed")));

    users.delete(1).await.unwrap();
    stale.age = 99;
    refused!(stale.save().await, Error::NotFound { .. });
    users.create(user(1)).await.unwrap();
    refused!(stale.save().await, Error::Conflict { .. });
    assert_eq!(*users.get(1).await.unwrap().unwrap(), user(1));
}

#[tokio::test]
async fn a_unique_value_is_free_after_a_delete_or_a_failed_create() {
    let (_bed, users) = users(2).await;
    refused!(
        users.create(User { id: 1, ..user(7) }).await,
        Error::Exists { .. }
    );
    users.create(user(7)).await.unwrap();
    users.delete(1).await.unwrap();
    users.create(User { id: 8, ..user(1) }).await.unwrap();
    assert_clean(&users).await;
}

#[tokio::test]
async fn upsert_overwrites_its_own_id_and_replace_removes_every_rival() {
    let (_bed, users) = users(4).await;
    users
        .upsert(User {
            bio: Some("a".into()),
            ..user(1)
        })
        .await
        .unwrap();
    users.upsert(User { age: 40, ..user(1) }).await.unwrap();
    assert_eq!(
        *users.get(1).await.unwrap().unwrap(),
        User { age: 40, ..user(1) }
    );
    refused!(users.upsert(User { id: 1, ..user(2) }).await, Error::Unique { holder, .. } if holder == "2");

    assert_eq!(
        users
            .replace(User { id: 1, ..user(2) })
            .await
            .unwrap()
            .removed,
        [1, 2]
    );
    assert_eq!(users.replace(user(9)).await.unwrap().removed, [0; 0]);
    assert_eq!(users.all().ids().await.unwrap(), [0, 1, 3, 9]);
    assert_clean(&users).await;
}

#[tokio::test]
async fn batches_give_one_result_for_each_item_in_order() {
    let (_bed, users) = users(1).await;
    let batch = [
        user(1),
        user(0),
        user(1),
        User { id: 2, ..user(1) },
        user(2),
    ];
    let results = users
        .create_many(batch.into_iter().chain((3..700).map(user)).chain([user(5)]))
        .await
        .unwrap();
    assert!(matches!(
        results[..5],
        [
            Ok(_),
            Err(Error::Exists { .. }),
            Err(Error::Exists { .. }),
            Err(Error::Unique { .. }),
            Ok(_)
        ]
    ));
    assert!(matches!(results.last(), Some(Err(Error::Exists { .. }))));
    let found = users.get_many([699, 700, 0]).await.unwrap();
    assert_eq!(
        found
            .iter()
            .map(|user| user.as_ref().map(|user| user.id))
            .collect::<Vec<_>>(),
        [Some(699), None, Some(0)]
    );
    assert_clean(&users).await;
    assert_eq!(users.delete_all().await.unwrap(), 700);
}

#[tokio::test]
async fn generated_ids_are_in_order_of_creation_and_are_serialised() {
    let bed = Bed::new().await;
    let tasks = bed.db.table::<Task>();
    let first = tasks.create(task("z")).await.unwrap();
    let second = tasks.create(task("a")).await.unwrap();
    assert_eq!(
        tasks.all().ids().await.unwrap(),
        [*first.id(), *second.id()]
    );
    assert_eq!(
        json!(first),
        json!({"id": first.id(), "name": "z", "status": "Waiting", "output": ""})
    );
    let tags: Vec<_> = first
        .tags()
        .into_iter()
        .map(|tag| (tag.field, tag.value.unwrap()))
        .collect();
    assert_eq!(tags, [("name", "z".into()), ("status", "Waiting".into())]);
    assert_eq!(
        tasks.replace(task("z")).await.unwrap().removed,
        [*first.id()]
    );
}

#[tokio::test]
async fn composite_ids_and_constraints_keep_their_parts_apart() {
    #[model(id = ["group", "code"], unique = [("group", "label"), "alias"])]
    #[derive(Debug)]
    struct Code {
        group: String,
        code: String,
        #[field(ignore_case)]
        label: Option<String>,
        alias: Option<u8>,
    }
    let code = |group: &str, code: &str, label: Option<&str>| Code {
        group: group.into(),
        code: code.into(),
        label: label.map(Into::into),
        alias: None,
    };
    let bed = Bed::new().await;
    let codes = bed.db.table::<Code>();
    fill(
        &codes,
        [
            code("a:b", "c", Some("x")),
            code("a", "b:c", Some("x")),
            code("a", "1", None),
            code("a", "2", None),
        ],
    )
    .await;
    refused!(codes.create(code("a", "3", Some("X"))).await, Error::Unique { field, .. } if field == "group, label");
    assert_eq!(codes.get(("a", "b:c")).await.unwrap().unwrap().group, "a");
    assert_eq!(codes.find(Code::GROUP.eq("a")).count().await.unwrap(), 3);
    assert_eq!(codes.find(Code::LABEL.eq("X")).count().await.unwrap(), 2);
    assert_clean(&codes).await;
}

#[tokio::test]
async fn references_load_forwards_and_are_found_backwards() {
    #[model]
    #[derive(Debug, serde::Serialize)]
    struct Post {
        author: Ref<User>,
        reply_to: Option<Ref<Post>>,
    }
    let (bed, users) = users(3).await;
    let (posts, ann) = (bed.db.table::<Post>(), users.get(1).await.unwrap().unwrap());
    let first = posts
        .create(Post {
            author: Ref::from(&ann),
            reply_to: None,
        })
        .await
        .unwrap();
    let reply = posts
        .create(Post {
            author: Ref::new(7),
            reply_to: Some(Ref::from(&first)),
        })
        .await
        .unwrap();
    assert_eq!(
        first.author.load(&users).await.unwrap().as_ref(),
        Some(&ann)
    );
    assert_eq!(
        posts.find(Post::AUTHOR.eq(&ann)).ids().await.unwrap(),
        [*first.id()]
    );
    assert_eq!(
        posts.find(Post::REPLY_TO.eq(&first)).ids().await.unwrap(),
        [*reply.id()]
    );
    assert_eq!(
        Ref::load_many([&reply.author, &first.author], &users)
            .await
            .unwrap(),
        [None, Some(ann)]
    );
    assert_eq!(json!(first.author), json!(1));
    assert_eq!("7".parse(), Ok(reply.author.clone()));
}

#[tokio::test]
async fn scopes_share_nothing_and_can_be_listed_and_cleared() {
    let (bed, root) = users(1).await;
    let scopes = [
        bed.db.scope("a"),
        bed.db.scope("a*"),
        bed.db.scope("a}:m:User"),
        bed.db.scope("a").scope("b"),
    ];
    for (age, scope) in (0..).zip(&scopes) {
        scope.table().create(User { age, ..user(0) }).await.unwrap();
    }
    for (age, scope) in (0..).zip(&scopes) {
        let all = scope.table::<User>().all().list().await.unwrap();
        assert_eq!(all.iter().map(|user| user.age).collect::<Vec<_>>(), [age]);
    }
    assert_eq!(bed.db.scopes().await.unwrap(), ["a", "a*", "a}:m:User"]);
    assert_eq!(scopes[0].scopes().await.unwrap(), ["b"]);

    assert_eq!(scopes[0].clear().await.unwrap(), 10);
    assert_eq!(bed.db.scopes().await.unwrap(), ["a*", "a}:m:User"]);
    refused!(bed.db.clear().await, Error::Refused { .. });
    assert_eq!(root.count().await.unwrap(), 1);
}

#[tokio::test]
async fn every_call_can_be_spawned() {
    let (bed, users) = users(3).await;
    let calls = tokio::spawn(async move {
        let (ids, city) = ([1, 2], String::from("Oslo"));
        users
            .create_many(ids.iter().map(|id| user(id + 10)))
            .await?;
        users.get_many(ids.iter()).await?;
        users.get_by(User::EMAIL, &city).await?;
        users.update(ids[0]).set(User::CITY, city.as_str()).await?;
        let mut ann = users.modify(1, |user| user.city.push_str(&city)).await?;
        users.renew(1, HOUR).await?;
        users.all().after(None::<&str>).limit(1).page().await?;
        users.all().rank(&ann).await?;
        users.find(User::AGE.gt(5)).delete().await?;
        let mut tx = bed.db.transaction();
        tx.save(&mut ann);
        tx.commit().await?;
        users.migrate().await?;
        users.drop_index("bio").await?;
        users.repair().await?;
        bed.db
            .stored_table("User")
            .await?
            .page(None::<String>, 5)
            .await?;
        bed.db.scope("x").clear().await?;
        bed.db.tables().await
    });
    assert_eq!(calls.await.unwrap().unwrap()[0].records, 3);
}

#[tokio::test]
async fn two_types_cannot_share_a_name_by_default() {
    mod mail {
        #[redis_orm::model]
        pub struct Settings {
            pub id: u8,
        }
    }
    mod shop {
        #[redis_orm::model]
        pub struct Settings {
            pub id: u8,
        }
    }
    let bed = Bed::new().await;
    let first = bed.db.table::<mail::Settings>();
    first.create(mail::Settings { id: 1 }).await.unwrap();
    let second = bed.db.table::<shop::Settings>();
    let mut tx = bed.db.transaction();
    tx.create(&second, shop::Settings { id: 2 });
    for result in [
        second.delete_all().await.map(drop),
        second.delete(1).await.map(drop),
        second.get(1).await.map(drop),
        second.expire(1, MOMENT).await.map(drop),
        second.migrate().await.map(drop),
        second.repair().await.map(drop),
        second.sweep().await.map(drop),
        tx.commit().await,
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains("#[model(name = "), "{message}");
    }
    let stored = bed.db.stored_table("Settings").await.unwrap();
    assert_eq!(stored.info().await.unwrap().records, 1);
}

#[tokio::test]
async fn a_record_with_a_generated_id_does_not_collide_with_itself() {
    let bed = Bed::new().await;
    let tasks = bed.db.table::<Task>();
    let mut first = tasks.create(task("a")).await.unwrap();
    tasks.create(task("b")).await.unwrap();
    tasks.validate(&first).await.unwrap();
    refused!(tasks.validate(&task("a")).await, Error::Unique { .. });
    first.name = "b".into();
    refused!(tasks.validate(&first).await, Error::Unique { .. });
}
