//! Caches beside the `cached` crate.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use cached::{AsyncRedisCache, ConcurrentCachedAsync};
use futures_util::future::try_join_all;
use redis_orm::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use testkit::Server;

use super::record::{Made, Member, Members, NearUser, TaggedUser, User};
use crate::harness::{Bench, Meter, Row, Sample, Unit, concurrently};

const KEYS: u32 = 1000;

pub async fn run(bench: &mut Bench) -> Result<()> {
    if bench.wants("cache/near") {
        near(bench).await?;
    }
    if bench.wants("cache/hit") {
        hit(bench).await?;
    }
    if bench.wants("cache/function") {
        function(bench).await?;
    }
    if bench.wants("cache/tagged") {
        tagged(bench).await?;
    }
    if bench.wants("cache/many") {
        many(bench).await?;
    }
    if bench.wants("cache/list") {
        list(bench).await?;
    }
    Ok(())
}

fn row<'a>(name: &'a str, peer: &'a str, target: f64) -> Row<'a> {
    Row {
        name,
        peer,
        unit: Unit::PerSecond,
        target,
    }
}

/// Both sides are used by reference, so that neither pays for cloning its handle.
fn leak<T>(handle: T) -> &'static T {
    Box::leak(Box::new(handle))
}

async fn peer<V>(server: &Server, near: bool) -> Result<&'static AsyncRedisCache<u32, V>>
where
    V: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let builder = AsyncRedisCache::builder("peer")
        .ttl(Duration::from_secs(600))
        .client_side_caching(near);
    Ok(leak(
        builder.connection_string(&server.url()).build().await?,
    ))
}

async fn filled_peer(server: &Server, near: bool) -> Result<&'static AsyncRedisCache<u32, User>> {
    let peer = peer(server, near).await?;
    try_join_all((0..KEYS).map(|id| peer.async_cache_set(id, User::new(id)))).await?;
    Ok(peer)
}

/// Times concurrent calls to `get`, which gives the id in the row that it found.
async fn hits<F>(
    server: &Server,
    total: usize,
    get: impl Fn(u32) -> F + Copy + Send + 'static,
) -> Result<Sample>
where
    F: Future<Output = Result<Option<u32>>> + Send,
{
    let check = move |n: usize| async move {
        let id = n as u32 % KEYS;
        ensure!(get(id).await? == Some(id));
        Ok(())
    };
    concurrently(3 * KEYS as usize, check).await?;
    let meter = Meter::start(server);
    concurrently(total, check).await?;
    Ok(meter.stop(total))
}

async fn near(bench: &mut Bench) -> Result<()> {
    let server = bench.empty_server();
    let (ours, peer) = (
        leak(server.connect().await.cache::<NearUser>(Made)),
        filled_peer(server, true).await?,
    );
    let ours = move |id| async move { Ok(ours.get(&id).await?.map(|row| row.id)) };
    let peer = move |id| async move { Ok(peer.async_cache_get(&id).await?.map(|row| row.id)) };
    let row = row("cache/near", "cached, client-side caching", 8.0);
    bench
        .compare(
            row,
            async |server| hits(server, 1_000_000, ours).await,
            async |server| hits(server, 1_000_000, peer).await,
        )
        .await
}

async fn hit(bench: &mut Bench) -> Result<()> {
    let server = bench.empty_server();
    let (ours, peer) = (
        leak(server.connect().await.cache::<User>(Made)),
        filled_peer(server, false).await?,
    );
    let ours = move |id| async move { Ok(ours.get(&id).await?.map(|row| row.id)) };
    let peer = move |id| async move { Ok(peer.async_cache_get(&id).await?.map(|row| row.id)) };
    let row = row("cache/hit", "cached", 1.0);
    bench
        .compare(
            row,
            async |server| hits(server, 200_000, ours).await,
            async |server| hits(server, 200_000, peer).await,
        )
        .await
}

#[cached]
async fn our_user(_db: &Db, id: u32) -> Result<User> {
    Ok(User::new(id))
}

/// The peer's attribute makes its store once, with no arguments.
static PEER_URL: OnceLock<String> = OnceLock::new();

#[cached::macros::concurrent_cached(
    map_error = "|error| anyhow::anyhow!(error)",
    ty = "AsyncRedisCache<u32, User>",
    create = r#"{
        let builder = AsyncRedisCache::builder("function").ttl(Duration::from_secs(600));
        builder.connection_string(PEER_URL.get().unwrap()).build().await.unwrap()
    }"#
)]
async fn peer_user(id: u32) -> Result<User, anyhow::Error> {
    Ok(User::new(id))
}

async fn function(bench: &mut Bench) -> Result<()> {
    let server = bench.empty_server();
    let db = leak(server.connect().await);
    PEER_URL.get_or_init(|| server.url());
    let ours = move |id| async move { Ok(Some(our_user(db, id).await?.id)) };
    let peer = move |id| async move { Ok(Some(peer_user(id).await?.id)) };
    let row = row("cache/function", "cached, its attribute on Redis", 1.0);
    bench
        .compare(
            row,
            async |server| hits(server, 200_000, ours).await,
            async |server| hits(server, 200_000, peer).await,
        )
        .await
}

async fn tagged(bench: &mut Bench) -> Result<()> {
    let db = bench.empty_server().connect().await;
    let (tagged, plain) = (
        leak(db.cache::<TaggedUser>(Made)),
        leak(db.cache::<User>(Made)),
    );
    let ours = move |id| async move { Ok(tagged.get(&id).await?.map(|row| row.id)) };
    let peer = move |id| async move { Ok(plain.get(&id).await?.map(|row| row.id)) };
    let row = row("cache/tagged", "ourselves, with no tag and no table", 0.6);
    bench
        .compare(
            row,
            async |server| hits(server, 200_000, ours).await,
            async |server| hits(server, 200_000, peer).await,
        )
        .await
}

/// Times calls to `step`, one after another.
async fn steps(
    server: &Server,
    total: u32,
    step: impl AsyncFn(u32) -> Result<()>,
) -> Result<Sample> {
    step(0).await?;
    let meter = Meter::start(server);
    for n in 0..total {
        step(n).await?;
    }
    Ok(meter.stop(total as usize))
}

async fn many(bench: &mut Bench) -> Result<()> {
    let server = bench.empty_server();
    let (ours, peer) = (
        server.connect().await.cache::<User>(Made),
        filled_peer(server, false).await?,
    );
    ours.get_many(0..KEYS).await?;
    let ids = |n: u32| (0..100).map(move |at| (n * 100 + at) % KEYS);
    let ours = async |n| {
        ensure!(ours.get_many(ids(n)).await?.len() == 100);
        Ok(())
    };
    let peer = async |n| {
        let rows = try_join_all(ids(n).map(async |id| peer.async_cache_get(&id).await)).await?;
        ensure!(rows.iter().all(Option::is_some));
        Ok(())
    };
    let row = row("cache/many", "cached, 100 concurrent gets", 2.0);
    bench
        .compare(
            row,
            async |server| steps(server, 1000, &ours).await,
            async |server| steps(server, 1000, &peer).await,
        )
        .await
}

async fn list(bench: &mut Bench) -> Result<()> {
    let (server, origin) = (bench.empty_server(), Members::with(KEYS).await?);
    let (ours, peer) = (
        server.connect().await.cache::<Member>(origin.clone()),
        peer::<Vec<Member>>(server, false).await?,
    );
    let changed = |n| Member {
        status: 0,
        age: fastrand::u32(..),
        ..Member::new(n)
    };
    let ours = async |n| {
        let saved = ours.save(changed(n)).await?;
        ensure!(ours.list(0).await?[n as usize] == saved);
        Ok(())
    };
    let peer = async |n| {
        let saved = origin.save(changed(n)).await?;
        peer.async_cache_delete(&0).await?;
        ensure!(peer.async_cache_get(&0).await?.is_none());
        let list = origin.load_list(&0).await?;
        ensure!(list[n as usize] == saved);
        peer.async_cache_set(0, list).await?;
        Ok(())
    };
    let row = row("cache/list", "cached, dropping and reloading the list", 3.0);
    bench
        .compare(
            row,
            async |server| steps(server, 100, &ours).await,
            async |server| steps(server, 100, &peer).await,
        )
        .await
}
