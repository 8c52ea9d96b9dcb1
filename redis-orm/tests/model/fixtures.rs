//! The models that several files use.

use std::pin::{Pin, pin};
use std::time::Duration;

use redis::FromRedisValue;
use redis_orm::prelude::*;
use testkit::{Bed, Proxy, Server, eventually, pause_when};

pub const HOUR: Duration = Duration::from_secs(3600);
pub const MOMENT: Duration = Duration::from_millis(30);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Field, serde::Serialize)]
pub enum Status {
    Waiting,
    Running,
    Success,
    Failure,
}

#[model(unique = "name", exclude = ["output"])]
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Task {
    pub name: String,
    pub status: Status,
    pub output: String,
}

#[model(unique = "email", index = ["city", "age"])]
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct User {
    pub id: u64,
    pub email: String,
    pub city: String,
    pub age: u32,
    pub bio: Option<String>,
}

#[model(name = "item", exclude = ["views"])]
#[derive(Debug, Clone)]
pub struct Item {
    pub id: i64,
    pub group: u8,
    pub stamp: i64,
    pub views: u32,
}

/// An [`Item`] in a program that lacks the index on `stamp`.
#[model(name = "item", index = ["group"])]
#[derive(Debug, Clone)]
pub struct OldItem {
    pub id: i64,
    pub group: u8,
    pub stamp: i64,
    pub views: u32,
}

pub fn item(id: i64) -> Item {
    Item {
        id,
        group: 0,
        stamp: id,
        views: 0,
    }
}

pub fn old_item(id: i64) -> OldItem {
    OldItem {
        id,
        group: 0,
        stamp: id,
        views: 0,
    }
}

pub fn task(name: &str) -> Task {
    Task {
        name: name.into(),
        status: Status::Waiting,
        output: String::new(),
    }
}

pub fn email(id: u64) -> String {
    format!("user{id}@example.com")
}

pub fn user(id: u64) -> User {
    let city = ["Lyon", "Oslo", "Quito"][id as usize % 3].into();
    User {
        id,
        email: email(id),
        city,
        age: id as u32 % 50,
        bio: None,
    }
}

pub async fn fill<M: Model>(table: &Table<M>, values: impl IntoIterator<Item = M>) {
    for result in table.create_many(values).await.unwrap() {
        result.map(drop).unwrap();
    }
}

/// A table of the users with ids below `count`.
pub async fn users(count: u64) -> (Bed, Table<User>) {
    let bed = Bed::new().await;
    let table = bed.db.table();
    fill(&table, (0..count).map(user)).await;
    (bed, table)
}

pub async fn assert_clean<M: Model>(table: &Table<M>) {
    assert_eq!(table.check().await.unwrap(), []);
}

/// Runs a command behind the library's back.
pub async fn by_hand<T: FromRedisValue>(db: &Db, command: &[&str]) -> T {
    redis::cmd(command[0])
        .arg(&command[1..])
        .query_async(&mut db.connection())
        .await
        .unwrap()
}

/// One of the table's own keys, beside the record at `record_key`.
pub fn sibling(record_key: &str, name: &str) -> String {
    format!("{}:{name}", record_key.rsplit_once(":r:").unwrap().0)
}

/// Waits, without touching the table, until Redis has dropped a key.
pub async fn gone(db: &Db, key: &str) {
    eventually("the key expires", async || {
        !by_hand::<bool>(db, &["EXISTS", key]).await
    })
    .await;
}

/// Runs `call` until it has made `trips` more round trips, or has ended.
async fn advance<F: Future>(proxy: &Proxy, trips: usize, call: Pin<&mut F>) -> Option<F::Output> {
    let goal = proxy.round_trips() + trips;
    pause_when(|| proxy.round_trips() >= goal, call).await
}

/// Runs `call` until it has made `trips` more round trips, and leaves it there.
pub async fn run_for(proxy: &Proxy, trips: usize, call: Pin<&mut impl Future>) {
    let ended = advance(proxy, trips, call).await;
    assert!(ended.is_none(), "the call ended early");
}

/// Runs `call` to its end, and `rival` after each of its round trips.
pub async fn in_step_with<F: Future>(
    proxy: &Proxy,
    mut rival: impl AsyncFnMut(),
    call: F,
) -> F::Output {
    let mut call = pin!(call);
    for _ in 0..200 {
        match advance(proxy, 1, call.as_mut()).await {
            Some(output) => return output,
            None => rival().await,
        }
    }
    panic!("the call goes on for as long as its rival does");
}

/// A caller whose round trips are counted, and a rival on the same server.
pub struct Race {
    pub ours: Db,
    pub theirs: Db,
    proxy: Proxy,
    _server: Server,
}

impl Race {
    pub async fn new() -> Self {
        let server = Server::start();
        let proxy = Proxy::to(&server);
        let (ours, theirs) = (proxy.connect().await, server.connect().await);
        // Loads the script, so that a query's first round trip is its first step.
        theirs.table::<Item>().all().ids().await.unwrap();
        Self {
            ours,
            theirs,
            proxy,
            _server: server,
        }
    }

    pub async fn run<F: Future>(&self, rival: impl AsyncFnMut(), call: F) -> F::Output {
        in_step_with(&self.proxy, rival, call).await
    }
}

/// Waits until the bed holds nothing.
pub async fn nothing_is_left(bed: &Bed) {
    eventually("every key goes", async || bed.keys().is_empty()).await;
}

/// Asserts that a result is an error of this shape, and gives its message.
macro_rules! refused {
    ($result:expr, $error:pat $(if $guard:expr)?) => {
        match $result.map(drop) {
            Err(error) if matches!(&error, $error $(if $guard)?) => error.to_string(),
            other => panic!("expected {}, got {other:?}", stringify!($error)),
        }
    };
}
pub(crate) use refused;
