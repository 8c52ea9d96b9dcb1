//! Paging, streaming and the choice of an index.

use futures_util::TryStreamExt;
use redis_orm::Error;
use redis_orm::prelude::*;

use crate::fixtures::*;

#[tokio::test]
async fn a_query_has_no_hidden_cap() {
    let (_bed, users) = users(3000).await;
    assert_eq!(users.all().list().await.unwrap().len(), 3000);
    let mut expected: Vec<_> = (0..3000)
        .map(user)
        .filter(|user| user.city != "Oslo")
        .collect();
    expected.sort_by_key(|user| (std::cmp::Reverse(user.age), user.email.clone()));
    let query = users
        .find(User::CITY.ne("Oslo"))
        .order_by(User::AGE.desc())
        .order_by(User::EMAIL.asc());
    let streamed: Vec<_> = query
        .clone()
        .stream()
        .map_ok(Record::into_inner)
        .try_collect()
        .await
        .unwrap();
    assert_eq!(streamed, expected);
    let ids: Vec<_> = expected.iter().map(|user| user.id).collect();
    assert_eq!(
        query.offset(1500).limit(20).ids().await.unwrap(),
        ids[1500..1520]
    );
    assert_eq!(users.all().offset(2998).ids().await.unwrap(), [2998, 2999]);
    assert_eq!(
        users
            .all()
            .offset(usize::MAX)
            .limit(usize::MAX)
            .ids()
            .await
            .unwrap(),
        [0; 0]
    );
    assert_eq!(
        users
            .find(User::AGE.lt(25).and(User::CITY.ne("Oslo")))
            .count()
            .await
            .unwrap(),
        1000
    );
}

#[tokio::test]
async fn a_cursor_survives_the_deletion_of_its_row() {
    let (_bed, users) = users(6).await;
    let query = users.all().order_by(User::CITY.desc()).limit(3);
    let first = query.clone().page().await.unwrap();
    assert_eq!(
        first.rows.iter().map(|user| user.id).collect::<Vec<_>>(),
        [5, 2, 4]
    );
    users.delete(4).await.unwrap();
    let second = query.after(&first.next).page().await.unwrap();
    assert_eq!(
        second.rows.iter().map(|user| user.id).collect::<Vec<_>>(),
        [1, 3, 0]
    );
    assert_eq!(second.next, None);

    refused!(
        users.all().after(&first.next).list().await,
        Error::Parse { .. }
    );
    refused!(
        users
            .all()
            .order_by(User::CITY.asc())
            .after(&first.next)
            .list()
            .await,
        Error::Parse { .. }
    );
    refused!(
        users.all().after("not a cursor").list().await,
        Error::Parse { .. }
    );
}

#[tokio::test]
async fn explain_names_the_cheapest_index() {
    let (_bed, users) = users(1500).await;
    let explain = async |query: redis_orm::Query<User>| query.explain().await.unwrap().to_string();
    let by_age = |filter| users.find(filter).order_by(User::AGE.desc());
    assert_eq!(
        explain(by_age(User::AGE.ge(40))).await,
        "index on age: 300 candidates, in order"
    );
    assert_eq!(
        explain(by_age(User::CITY.eq("Lyon")).limit(10)).await,
        r#"index on age: 1500 candidates, each tested, in order; `composite = [("city", "age")]` would help"#
    );
    assert_eq!(
        explain(by_age(User::EMAIL.starts_with("user77"))).await,
        "index on email: 11 candidates, all read and sorted"
    );
    assert_eq!(
        explain(users.find(User::CITY.eq("Lyon").and(User::AGE.eq(7)))).await,
        r#"index on age: 30 candidates, each tested, in order; `composite = [("city", "age")]` would help"#
    );
}

#[tokio::test]
async fn matches_at_the_far_end_of_the_order_are_found_by_the_smaller_index() {
    let server = testkit::Server::start();
    let users = server.connect().await.table::<User>();
    let far = |id| User {
        city: if id >= 9700 { "Far" } else { "Near" }.into(),
        age: id as u32,
        ..user(id)
    };
    fill(&users, (0..10_000).map(far)).await;
    let query = users
        .find(User::CITY.eq("Far"))
        .order_by(User::AGE.asc())
        .offset(1)
        .limit(2);
    assert_eq!(query.clone().explain().await.unwrap().indexes, ["age"]);
    server.run::<()>(&["CONFIG", "RESETSTAT"]);
    assert_eq!(query.ids().await.unwrap(), [9701, 9702]);
    let scripts: String = server.info("cmdstat_evalsha").unwrap();
    assert!(scripts.starts_with("calls=3,"), "{scripts}");
}

#[tokio::test]
async fn rank_is_the_place_in_the_listing() {
    let (_bed, users) = users(120).await;
    for query in [users.all(), users.find(User::CITY.eq("Lyon"))] {
        let query = query.order_by(User::AGE.desc());
        for (place, user) in query.clone().list().await.unwrap().iter().enumerate() {
            assert_eq!(query.clone().rank(user).await.unwrap(), place);
        }
    }
}

#[tokio::test]
async fn among_indexes_that_are_all_large_the_smallest_is_walked() {
    #[redis_orm::model]
    struct Point {
        x: u32,
        y: u32,
    }
    let bed = testkit::Bed::new().await;
    let points = bed.db.table::<Point>();
    fill(&points, (0..20_100).map(|n| Point { x: n, y: n })).await;
    for (x, y) in [(0, 50), (50, 0)] {
        let query = points.find(Point::X.ge(x).and(Point::Y.ge(y)));
        let query = query.order_by(Point::X.asc()).order_by(Point::Y.asc());
        assert_eq!(query.explain().await.unwrap().candidates, 20_050);
    }
}

#[tokio::test]
async fn a_cursor_replaces_the_offset() {
    let (_bed, users) = users(10).await;
    let query = users.all().offset(2).limit(3);
    let (mut ids, mut next) = (Vec::new(), None);
    for size in [3, 3, 2] {
        let rest = query.clone().after(next);
        assert_eq!(rest.clone().count().await.unwrap(), size);
        let page = rest.page().await.unwrap();
        ids.extend(page.rows.iter().map(|user| user.id));
        next = page.next;
    }
    assert_eq!((ids, next), (Vec::from_iter(2..10), None));
}

#[tokio::test]
async fn a_page_of_no_rows_is_refused() {
    let (bed, users) = users(2).await;
    refused!(users.all().limit(0).page().await, Error::Refused { .. });
    let stored = bed.db.stored_table("User").await.unwrap();
    refused!(stored.page(None::<&str>, 0).await, Error::Refused { .. });
    assert!(users.all().limit(0).list().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_generated_id_stands_for_a_reference() {
    #[model]
    struct Step {
        task: Ref<Task>,
        next: Option<Ref<Task>>,
    }

    let bed = testkit::Bed::new().await;
    let steps = bed.db.table::<Step>();
    let [a, b] = [(); 2].map(|()| Id::<Task>::generate());
    let step = |task: Id<Task>, next: Id<Task>| Step {
        task: task.into(),
        next: Some(next.into()),
    };
    fill(&steps, [step(a, b), step(a, b), step(b, a)]).await;
    let count = async |filter| steps.find(filter).count().await.unwrap();
    assert_eq!(count(Step::TASK.eq(a).and(Step::NEXT.eq(b))).await, 2);
    let (a, b) = (&a, &b);
    assert_eq!(count(Step::TASK.eq(b).and(Step::NEXT.eq(a))).await, 1);
}
