//! Values that are longer than an index entry holds.

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Bed;

use crate::fixtures::*;

/// The bytes of a value that an index holds whole.
const WHOLE: usize = 8192;

#[model(unique = ["title", ("site", "body")])]
#[derive(Debug, Clone, PartialEq, Default)]
struct Article {
    id: u32,
    site: u8,
    title: Option<String>,
    #[field(ignore_case)]
    body: String,
    image: Vec<u8>,
    comments: Vec<String>,
    notes: std::collections::BTreeMap<String, String>,
}

fn long(ending: &str) -> String {
    "x".repeat(9000) + ending
}

fn article(id: u32, body: impl Into<String>) -> Article {
    Article {
        id,
        body: body.into(),
        ..Article::default()
    }
}

#[tokio::test]
async fn long_values_that_differ_only_at_the_end_are_told_apart() {
    let bed = Bed::new().await;
    let articles = bed.db.table::<Article>();
    let full = |id, ending: &str| Article {
        title: Some(long(ending)),
        image: [vec![0; 9000], ending.into()].concat(),
        comments: vec![long(ending)],
        notes: [(long("key"), long(ending))].into(),
        ..article(id, long(ending))
    };
    fill(&articles, [full(1, "a"), full(2, "b")]).await;
    assert_eq!(*articles.get(2).await.unwrap().unwrap(), full(2, "b"));
    for filter in [
        Article::TITLE.eq(long("b")),
        Article::BODY.eq(long("b").to_uppercase()),
        Article::BODY.any_of([long("b"), long("c"), long("")]),
        Article::IMAGE.eq(full(2, "b").image),
        Article::COMMENTS.contains(long("b")),
        Article::NOTES.contains((long("key"), long("b"))),
    ] {
        assert_eq!(articles.find(filter.clone()).ids().await.unwrap(), [2]);
        assert_eq!(articles.find(filter.clone()).list().await.unwrap().len(), 1);
        assert_eq!(articles.find(!filter).ids().await.unwrap(), [1]);
    }
    let same_title = Article {
        title: Some(long("a")),
        ..article(3, "")
    };
    refused!(articles.create(same_title).await, Error::Unique { holder, .. } if holder == "1");
    refused!(articles.create(article(3, long("B"))).await, Error::Unique { holder, .. } if holder == "2");
    assert_clean(&articles).await;
}

#[tokio::test]
async fn long_values_sort_and_compare_by_their_start() {
    let bed = Bed::new().await;
    let articles = bed.db.table::<Article>();
    let start = "x".repeat(WHOLE - 1);
    let bodies = [
        "x".to_owned(),
        start.clone() + "a",
        start.clone() + "a and more",
        start.clone() + "b",
        long(""),
        "y".to_owned(),
    ];
    fill(
        &articles,
        (0..6)
            .rev()
            .zip(&bodies)
            .map(|(id, body)| article(id, body)),
    )
    .await;
    let sorted = articles.all().order_by(Article::BODY.asc()).limit(1);
    let (mut ids, mut cursor) = (Vec::new(), None);
    for _ in &bodies {
        let page = sorted.clone().after(cursor).page().await.unwrap();
        ids.push(page.rows[0].id);
        cursor = page.next;
    }
    assert_eq!((ids, cursor), (vec![5, 4, 3, 2, 1, 0], None));

    let find = async |filter| articles.find(filter).ids().await;
    assert_eq!(find(Article::BODY.le(&bodies[1])).await.unwrap(), [4, 5]);
    assert_eq!(find(Article::BODY.gt(&bodies[3])).await.unwrap(), [0, 1]);
    assert_eq!(
        find(Article::BODY.starts_with(&bodies[1])).await.unwrap(),
        [3, 4]
    );
    for inexact in [
        Article::BODY.lt(&bodies[2]),
        Article::BODY.between("a", long("")),
        !Article::BODY.starts_with(&bodies[2]),
    ] {
        refused!(find(inexact).await, Error::TooLarge { what, .. } if what.contains("`body`"));
    }
}

#[tokio::test]
async fn a_value_that_fits_an_entry_is_indexed_whole() {
    let bed = Bed::new().await;
    let articles = bed.db.table::<Article>();
    let body = "x".repeat(WHOLE);
    fill(&articles, [article(1, &body)]).await;
    let memos = sibling(&articles.key(1), "memos");
    let memo: Vec<u8> = by_hand(&bed.db, &["HGET", &memos, "1"]).await;
    assert!(String::from_utf8_lossy(&memo).contains(&format!("={body}\0\u{1}")));
}

#[tokio::test]
async fn a_record_may_have_many_long_values() {
    let bed = Bed::new().await;
    let articles = bed.db.table::<Article>();
    let discussed = |id| Article {
        comments: (0..100).map(|n| format!("{n:2000}")).collect(),
        ..article(id, id.to_string())
    };
    fill(&articles, (0..10).map(discussed)).await;
    let mut first = articles.get(0).await.unwrap().unwrap();
    first.comments[0] = long("");
    let mut tx = bed.db.transaction();
    tx.save(&mut first);
    tx.commit().await.unwrap();
    let others = Article::SITE
        .eq(0)
        .and(!Article::COMMENTS.contains(long("")));
    assert_eq!(
        articles.find(others).ids().await.unwrap(),
        Vec::from_iter(1..10)
    );
    assert_clean(&articles).await;
    assert_eq!(articles.delete_all().await.unwrap(), 10);
}
