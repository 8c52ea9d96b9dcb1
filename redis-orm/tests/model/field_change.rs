//! A field whose type or options differ between two versions of a program.

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Bed;

use crate::fixtures::*;

#[model(name = "page", unique = [("tenant", "slug")])]
struct Loose {
    id: u8,
    tenant: Option<String>,
    slug: Option<String>,
    views: u8,
}

#[model(name = "page", unique = [("tenant", "slug")])]
struct Tenanted {
    id: u8,
    #[field(default)]
    tenant: String,
    slug: Option<String>,
    views: u8,
}

fn loose(id: u8, slug: Option<&str>) -> Loose {
    Loose {
        id,
        tenant: None,
        slug: slug.map(String::from),
        views: 0,
    }
}

async fn pages(slugs: &[Option<&str>]) -> (Bed, Table<Loose>, Table<Tenanted>) {
    let bed = Bed::new().await;
    let (olds, news) = (bed.db.table(), bed.db.table());
    fill(&olds, (0..).zip(slugs).map(|(id, slug)| loose(id, *slug))).await;
    (bed, olds, news)
}

async fn tenant_of(olds: &Table<Loose>, id: u8) -> Option<String> {
    olds.get(id).await.unwrap().unwrap().into_inner().tenant
}

#[tokio::test]
async fn a_unique_field_gets_a_default() {
    let (_bed, olds, news) = pages(&[Some("home")]).await;
    assert_eq!(news.migrate().await.unwrap(), ["tenant", "tenant, slug"]);
    let twin = Tenanted {
        id: 1,
        tenant: String::new(),
        slug: Some("home".into()),
        views: 0,
    };
    refused!(news.create(twin).await, Error::Unique { .. });
    assert_eq!(news.find(Tenanted::TENANT.eq("")).ids().await.unwrap(), [0]);
    assert_eq!(tenant_of(&olds, 0).await.as_deref(), Some(""));
    assert!(news.drop_index("tenant, slug").await.unwrap());
    assert_clean(&news).await;
}

#[tokio::test]
async fn a_default_is_not_stored_while_it_could_break_a_constraint() {
    let (_bed, olds, news) = pages(&[Some("home"); 2]).await;
    news.update(0).add(Tenanted::VIEWS, 1).await.unwrap();
    let mut page = news.update(1).add(Tenanted::VIEWS, 1).await.unwrap();
    refused!(news.migrate().await, Error::Duplicates { groups, .. } if *groups == [["0", "1"]]);
    assert_eq!(tenant_of(&olds, 0).await, None);
    assert_eq!(tenant_of(&olds, 1).await, None);

    olds.delete(0).await.unwrap();
    news.migrate().await.unwrap();
    page.views += 1;
    page.save().await.unwrap();
    assert_eq!(tenant_of(&olds, 1).await.as_deref(), Some(""));
}

#[tokio::test]
async fn a_second_default_in_a_constraint_makes_another_constraint() {
    #[model(name = "page", unique = [("tenant", "slug")])]
    struct Full {
        id: u8,
        #[field(default)]
        tenant: String,
        #[field(default)]
        slug: String,
    }
    let (bed, _, news) = pages(&[None; 2]).await;
    news.migrate().await.unwrap();
    let fulls = bed.db.table::<Full>();
    refused!(fulls.migrate().await, Error::Duplicates { groups, .. } if *groups == [["0", "1"]]);
}

#[model(name = "tally")]
struct Optional {
    id: u8,
    n: Option<u32>,
    views: u8,
}

#[tokio::test]
async fn a_stored_default_reaches_the_index_of_the_old_version() {
    #[model(name = "tally")]
    struct Defaulted {
        id: u8,
        #[field(default)]
        n: u32,
        views: u8,
    }
    let bed = Bed::new().await;
    let olds = bed.db.table::<Optional>();
    let (id, n, views) = (0, None, 0);
    let mut loaded = olds.create(Optional { id, n, views }).await.unwrap();
    bed.db.table::<Defaulted>().migrate().await.unwrap();
    assert_eq!(olds.get(0).await.unwrap().unwrap().n, Some(0));
    assert_eq!(olds.find(Optional::N.eq(0)).ids().await.unwrap(), [0]);
    // This would index it as `None` again.
    loaded.views += 1;
    refused!(loaded.save().await, Error::Conflict { .. });
    assert_clean(&olds).await;
}

#[tokio::test]
async fn storing_the_default_of_an_added_field_causes_no_conflict() {
    #[model(name = "tally")]
    struct Wider {
        id: u8,
        n: Option<u32>,
        views: u8,
        #[field(default)]
        level: u8,
    }
    let bed = Bed::new().await;
    let olds = bed.db.table::<Optional>();
    let (id, n, views) = (0, None, 0);
    let mut loaded = olds.create(Optional { id, n, views }).await.unwrap();
    bed.db.table::<Wider>().migrate().await.unwrap();
    loaded.views += 1;
    loaded.save().await.unwrap();
}

#[tokio::test]
async fn an_update_is_not_refused_for_a_unique_field_that_it_leaves_alone() {
    #[model(name = "login", unique = "email")]
    struct Plain {
        id: u8,
        email: String,
        age: u8,
    }
    #[model(name = "login", unique = "email")]
    struct Folded {
        id: u8,
        #[field(ignore_case)]
        email: String,
        age: u8,
    }
    let bed = Bed::new().await;
    let (olds, news) = (bed.db.table::<Plain>(), bed.db.table::<Folded>());
    let (id, email, age) = (0, "a".into(), 0);
    olds.create(Plain { id, email, age }).await.unwrap();
    news.migrate().await.unwrap();
    news.update(0).set(Folded::EMAIL, "b").await.unwrap();
    let (id, email) = (1, "a".into());
    news.create(Folded { id, email, age }).await.unwrap();

    olds.update(1).add(Plain::AGE, 1).await.unwrap();
    assert_eq!(olds.find(Plain::EMAIL.eq("a")).ids().await.unwrap(), [1]);
    assert_clean(&olds).await;
}

#[model]
struct Numbered {
    id: u64,
}

#[model]
struct Named {
    id: String,
}

#[tokio::test]
async fn a_reference_is_indexed_anew_when_its_targets_id_changes_type() {
    #[derive(Field)]
    struct Editor<M: Model>(Ref<M>);
    #[model(name = "post")]
    struct Before {
        id: u8,
        author: Ref<Numbered>,
        editor: Editor<Numbered>,
        readers: Vec<Ref<Numbered>>,
    }
    #[model(name = "post")]
    struct After {
        id: u8,
        author: Ref<Named>,
        editor: Editor<Named>,
        readers: Vec<Ref<Named>>,
    }
    let bed = Bed::new().await;
    let post = Before {
        id: 0,
        author: Ref::new(7),
        editor: Editor(Ref::new(7)),
        readers: vec![Ref::new(7)],
    };
    fill(&bed.db.table(), [post]).await;
    let posts = bed.db.table::<After>();
    let query = posts.find(After::AUTHOR.eq(Ref::<Named>::new("7")));
    refused!(query.clone().ids().await, Error::IndexNotReady { .. });
    let built = posts.migrate().await.unwrap();
    assert_eq!(built, ["author", "editor", "readers"]);
    assert_eq!(query.ids().await.unwrap(), [0]);
}

#[tokio::test]
async fn an_id_that_refers_to_another_type_of_id_is_refused() {
    #[model(name = "profile")]
    struct Before {
        id: Ref<Numbered>,
    }
    #[model(name = "profile")]
    struct After {
        id: Ref<Named>,
    }
    let bed = Bed::new().await;
    fill(&bed.db.table(), [Before { id: Ref::new(7) }]).await;
    let message = refused!(
        bed.db.table::<After>().count().await,
        Error::Mismatch { .. }
    );
    assert!(message.contains("`ref(int)`"), "{message}");
}

#[tokio::test]
async fn an_id_from_another_field_of_the_same_type_is_refused() {
    #[model(name = "pair", id = "left")]
    struct Before {
        left: u8,
        right: u8,
    }
    #[model(name = "pair", id = "right")]
    struct After {
        left: u8,
        right: u8,
    }
    let bed = Bed::new().await;
    fill(&bed.db.table(), [Before { left: 1, right: 2 }]).await;
    let query = bed.db.table::<After>().find(After::RIGHT.eq(2));
    refused!(query.ids().await, Error::Mismatch { .. });
}
