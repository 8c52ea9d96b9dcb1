//! An origin in memory, whose calls a test can stop at chosen points.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis_orm::prelude::*;
use redis_orm::{Cached, KeyPart, Listed};
use serde::{Deserialize, Serialize};
use testkit::within;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// Short enough to wait for, and long enough that a busy machine still renews it in time.
pub const LEASE: Duration = Duration::from_millis(1000);

/// The same `Db`, whose caches have leases of [`LEASE`].
pub fn with_short_leases(db: Db) -> Db {
    redis_orm::__private::cache::set_lease(&db, LEASE);
    db
}

#[cached(origin = Memory<Product>)]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Product {
    pub id: u64,
    pub price: u64,
}

pub fn product(id: u64, price: u64) -> Product {
    Product { id, price }
}

#[cached(origin = Memory<Pet>, list_by = "owner")]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pet {
    pub owner: u64,
    pub id: u64,
    pub name: String,
}

pub fn pet(owner: u64, id: u64, name: &str) -> Pet {
    Pet {
        owner,
        id,
        name: name.to_owned(),
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the database is on fire")]
pub struct Fire;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Point {
    /// A load has read its rows and not yet returned them.
    Read,
    BeforeCommit,
    AfterCommit,
}

enum Order {
    Go,
    Fail,
    Panic,
}

type Trap = (Point, oneshot::Sender<()>, oneshot::Receiver<Order>);

/// Stops the next call that comes to one point.
pub struct Hold {
    reached: oneshot::Receiver<()>,
    order: oneshot::Sender<Order>,
}

impl Hold {
    /// Starts `call`, and waits until it is stopped.
    pub async fn catch<R: Send + 'static>(
        &mut self,
        call: impl Future<Output = R> + Send + 'static,
    ) -> JoinHandle<R> {
        let call = tokio::spawn(call);
        self.reached().await;
        call
    }

    pub async fn reached(&mut self) {
        within("the origin is called", &mut self.reached)
            .await
            .unwrap();
    }

    pub fn go(self) {
        let _ = self.order.send(Order::Go);
    }

    pub fn fail(self) {
        let _ = self.order.send(Order::Fail);
    }

    pub fn panic(self) {
        let _ = self.order.send(Order::Panic);
    }
}

struct State<T: Cached> {
    rows: BTreeMap<T::Key, T>,
    /// The keys of each `load` and `load_many`.
    loads: Vec<Vec<T::Key>>,
    list_loads: usize,
    traps: Vec<Trap>,
    /// What the origin does to a row on its way in or out.
    alter: fn(&mut T),
}

#[derive(Clone)]
pub struct Memory<T: Cached>(Arc<Mutex<State<T>>>);

impl<T: Cached<Key: Ord> + Clone> Memory<T> {
    pub fn with(rows: impl IntoIterator<Item = T>) -> Self {
        let rows = rows.into_iter().map(|row| (row.cache_key(), row)).collect();
        Self(Arc::new(Mutex::new(State {
            rows,
            loads: Vec::new(),
            list_loads: 0,
            traps: Vec::new(),
            alter: |_| {},
        })))
    }

    /// A cache over this origin.
    pub fn cache(&self, db: &Db) -> Cache<T>
    where
        T: Cached<Origin = Self>,
    {
        db.cache::<T>(self.clone())
    }

    /// Whether no cache holds this origin any longer.
    pub fn is_only_handle(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub fn put(&self, row: T) {
        self.0.lock().unwrap().rows.insert(row.cache_key(), row);
    }

    pub fn remove(&self, key: &T::Key) {
        self.0.lock().unwrap().rows.remove(key);
    }

    pub fn row(&self, key: &T::Key) -> Option<T> {
        self.0.lock().unwrap().rows.get(key).cloned()
    }

    pub fn loads(&self) -> Vec<Vec<T::Key>> {
        self.0.lock().unwrap().loads.clone()
    }

    pub fn list_loads(&self) -> usize {
        self.0.lock().unwrap().list_loads
    }

    pub fn alter(&self, alter: fn(&mut T)) {
        self.0.lock().unwrap().alter = alter;
    }

    pub fn hold(&self, point: Point) -> Hold {
        let ((arrived, reached), (order, ordered)) = (oneshot::channel(), oneshot::channel());
        self.0.lock().unwrap().traps.push((point, arrived, ordered));
        Hold { reached, order }
    }

    async fn pass(&self, point: Point) -> Result<(), Fire> {
        let trap = {
            let traps = &mut self.0.lock().unwrap().traps;
            traps
                .iter()
                .position(|trap| trap.0 == point)
                .map(|at| traps.remove(at))
        };
        let Some((_, arrived, order)) = trap else {
            return Ok(());
        };
        let _ = arrived.send(());
        match order.await {
            Ok(Order::Go) | Err(_) => Ok(()),
            Ok(Order::Fail) => Err(Fire),
            Ok(Order::Panic) => panic!("the driver has a bug"),
        }
    }

    async fn read(&self, find: impl FnOnce(&mut State<T>) -> Vec<T>) -> Result<Vec<T>, Fire> {
        let rows = {
            let mut state = self.0.lock().unwrap();
            let mut rows = find(&mut state);
            rows.iter_mut().for_each(state.alter);
            rows
        };
        self.pass(Point::Read).await.map(|()| rows)
    }

    pub async fn commit(&self, change: impl FnOnce()) -> Result<(), Fire> {
        self.pass(Point::BeforeCommit).await?;
        change();
        self.pass(Point::AfterCommit).await
    }
}

impl<T: Cached<Key: Ord> + Clone> Origin<T> for Memory<T> {
    type Error = Fire;

    async fn load(&self, key: &T::Key) -> Result<Option<T>, Fire> {
        Ok(self.load_many(std::slice::from_ref(key)).await?.pop())
    }

    async fn load_many(&self, keys: &[T::Key]) -> Result<Vec<T>, Fire> {
        self.read(|state| {
            state.loads.push(keys.to_vec());
            keys.iter()
                .filter_map(|key| state.rows.get(key).cloned())
                .collect()
        })
        .await
    }
}

impl<T: Cached<Key: Ord> + Clone> WriteOrigin<T> for Memory<T> {
    async fn create(&self, new: T) -> Result<T, Fire> {
        self.save(new).await
    }

    async fn save(&self, mut changed: T) -> Result<T, Fire> {
        (self.0.lock().unwrap().alter)(&mut changed);
        self.commit(|| self.put(changed.clone())).await?;
        Ok(changed)
    }

    async fn delete(&self, key: &T::Key) -> Result<(), Fire> {
        self.commit(|| self.remove(key)).await
    }
}

impl<E, T> ListOrigin<T> for Memory<T>
where
    E: KeyPart + Clone + Ord + Send + Sync + 'static,
    T: Listed<Owner = u64, Key = (u64, E)> + Clone,
{
    async fn load_list(&self, owner: &u64) -> Result<Vec<T>, Fire> {
        self.read(|state| {
            state.list_loads += 1;
            state
                .rows
                .iter()
                .rev()
                .filter(|(key, _)| key.0 == *owner)
                .map(|(_, row)| row.clone())
                .collect()
        })
        .await
    }
}

/// The price of a product, through the cache.
pub fn price(cache: &Cache<Product>, id: u64) -> impl Future<Output = Option<u64>> + use<> {
    let cache = cache.clone();
    async move { cache.get(&id).await.unwrap().map(|product| product.price) }
}

pub fn save<T>(cache: &Cache<T>, row: T) -> impl Future<Output = redis_orm::Result<()>> + use<T>
where
    T: Cached<Origin: WriteOrigin<T>>,
{
    let cache = cache.clone();
    async move { cache.save(row).await.map(drop) }
}

/// The names of an owner's pets, through the cache.
pub fn names(cache: &Cache<Pet>, owner: u64) -> impl Future<Output = Vec<String>> + use<> {
    let cache = cache.clone();
    async move {
        cache
            .list(owner)
            .await
            .unwrap()
            .iter()
            .map(|pet| pet.name.clone())
            .collect()
    }
}

/// Runs a command of the test's own.
pub async fn run<R: redis::FromRedisValue>(db: &Db, command: &[&str]) -> R {
    redis::cmd(command[0])
        .arg(&command[1..])
        .query_async(&mut db.connection())
        .await
        .unwrap()
}
