use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use testkit::{Bed, Cluster, Proxy, Server, eventually, runtime};
use tracing::span;

use crate::origin::*;

#[cached(origin = Memory<Flag>, near = 100, list_by = "app", ttl = "10h")]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Flag {
    app: u64,
    id: u64,
    value: u32,
}

fn flag(value: u32) -> Flag {
    Flag {
        app: 1,
        id: 1,
        value,
    }
}

async fn read(cache: &Cache<Flag>) -> Arc<Flag> {
    cache.get(&(1, 1)).await.unwrap().unwrap()
}

/// Two reads give the same allocation only from memory.
async fn in_memory(cache: &Cache<Flag>) -> bool {
    Arc::ptr_eq(&read(cache).await, &read(cache).await)
}

#[tokio::test]
async fn rows_and_lists_come_from_memory_until_another_process_writes() {
    let (bed, origin) = (Bed::new().await, Memory::with([flag(1)]));
    let (here, there) = (origin.cache(&bed.db), origin.cache(&bed.connect().await));
    let first = async || here.list(1).await.unwrap().remove(0);
    for value in 2..5 {
        eventually("both are in memory", async || {
            Arc::ptr_eq(&first().await, &first().await) && in_memory(&here).await
        })
        .await;
        there.save(flag(value)).await.unwrap();
        eventually("the write is seen", async || {
            read(&here).await.value == value && first().await.value == value
        })
        .await;
    }
}

#[tokio::test]
async fn a_process_sees_its_own_write_before_the_invalidation_arrives() {
    let (server, origin) = (Server::start(), Memory::with([flag(1)]));
    let db = server.connect().await;
    let (reader, writer) = (origin.cache(&db), origin.cache(&db));
    for value in 2..6 {
        eventually("it is in memory", async || in_memory(&reader).await).await;
        // The server forgets whom to tell, so no invalidation comes at all.
        let tracking: String = server.run(&["CLIENT", "LIST"]);
        assert!(tracking.contains("flags=t"));
        origin.put(flag(value));
        server.run::<()>(&["SWAPDB", "0", &value.to_string()]);
        match value {
            2 => writer.invalidate(&(1, 1)).await.unwrap(),
            3 => drop(writer.clear().await.unwrap()),
            4 => drop(db.stored_cache("Flag").invalidate("1").await.unwrap()),
            _ => drop(db.stored_cache("Flag").clear().await.unwrap()),
        }
        assert_eq!(read(&reader).await.value, value);
    }
}

#[tokio::test]
async fn nothing_is_served_from_memory_after_a_cut_or_a_flush() {
    let (server, origin) = (Server::start(), Memory::with([flag(1)]));
    let proxy = Proxy::to(&server);
    let (here, there) = (
        origin.cache(&proxy.connect().await),
        origin.cache(&server.connect().await),
    );
    eventually("it is in memory", async || in_memory(&here).await).await;
    proxy.cut();
    there.save(flag(2)).await.unwrap();
    eventually("the write is seen", async || read(&here).await.value == 2).await;

    eventually("it is in memory", async || in_memory(&here).await).await;
    origin.put(flag(3));
    server.run::<()>(&["FLUSHALL"]);
    eventually("the flush is seen", async || read(&here).await.value == 3).await;
}

#[tokio::test]
async fn nothing_is_served_from_memory_while_the_server_is_silent() {
    let (server, origin) = (Server::start(), Memory::with([flag(1)]));
    let db = server
        .builder()
        .timeout(testkit::PATIENCE * 10)
        .connect()
        .await
        .unwrap();
    let cache = origin.cache(&db);
    eventually("it is in memory", async || in_memory(&cache).await).await;
    server.freeze();
    eventually("reads go to the server", async || {
        futures_util::FutureExt::now_or_never(read(&cache)).is_none()
    })
    .await;
    server.thaw();
    eventually("it is in memory again", async || in_memory(&cache).await).await;
}

#[tokio::test]
async fn failing_to_reach_one_primary_keeps_what_came_from_another() {
    let (mut cluster, origin) = (Cluster::start(), Memory::with([flag(1)]));
    let owner = |app: u64| cluster.owner(&format!("orm:{{c:Flag:{app}}}"));
    let app = (2..100).find(|&app| owner(app) != owner(1)).unwrap();
    let (living, dead) = (owner(1), owner(app));
    read(&origin.cache(&cluster.servers[living].connect().await)).await;
    cluster.servers[living].run::<()>(&["CONFIG", "SET", "cluster-require-full-coverage", "no"]);
    cluster.servers[dead].kill();
    // Memory is also distrusted after a stall of the machine, so one kept row is the proof.
    eventually("a row outlasts a failed dial", async || {
        let cache = origin.cache(&cluster.servers[living].connect().await);
        let kept = read(&cache).await;
        assert_eq!(cache.get(&(app, 1)).await.unwrap(), None);
        Arc::ptr_eq(&kept, &read(&cache).await)
    })
    .await;
}

#[tokio::test]
async fn memory_holds_about_as_many_rows_as_near_says() {
    let (bed, origin) = (
        Bed::new().await,
        Memory::with((0..3000).map(|id| Flag { id, ..flag(1) })),
    );
    let cache = origin.cache(&bed.db);
    let keys = || (0..3000).map(|id| (1, id));
    cache.get_many(keys()).await.unwrap();
    let rows = cache.get_many(keys()).await.unwrap();
    let kept = rows
        .values()
        .filter(|row| Arc::strong_count(row) > 1)
        .count();
    assert!((1..1000).contains(&kept), "{kept}");
}

#[test]
fn memory_is_used_after_the_runtime_that_first_read_has_ended() {
    let (server, origin) = (Server::start(), Memory::with([flag(1)]));
    let cache = runtime().block_on(async {
        let cache = origin.cache(&server.connect().await);
        read(&cache).await;
        cache
    });
    // Past the time for which the first runtime's heartbeat vouched.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    runtime().block_on(eventually("it is in memory", async || {
        in_memory(&cache).await
    }));
}

#[tokio::test]
async fn handles_made_for_each_call_read_from_memory() {
    let (bed, origin) = (Bed::new().await, Memory::with([flag(1)]));
    let inline = async || read(&origin.cache(&bed.db)).await;
    eventually("it is in memory", async || {
        Arc::ptr_eq(&inline().await, &inline().await)
    })
    .await;
}

#[tokio::test]
async fn near_bounds_the_rows_of_all_scopes_together() {
    let (bed, origin) = (Bed::new().await, Memory::with([flag(1)]));
    let (mut caches, mut rows) = (Vec::new(), Vec::new());
    for scope in 0..300 {
        let cache = origin.cache(&bed.db.scope(scope));
        read(&cache).await;
        rows.push(read(&cache).await);
        caches.push(cache);
    }
    let kept = rows.iter().filter(|row| Arc::strong_count(row) > 1).count();
    assert!((1..=100).contains(&kept), "{kept}");
}

/// Counts the warnings that mention `CLIENT TRACKING`.
struct Warnings(Arc<AtomicUsize>);

impl tracing::Subscriber for Warnings {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        *metadata.level() == tracing::Level::WARN
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mentions = format!("{event:?}").contains("CLIENT TRACKING");
        self.0.fetch_add(mentions.into(), SeqCst);
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[tokio::test]
async fn without_client_tracking_there_is_one_warning_and_a_hit_is_a_plain_read() {
    let warnings = Arc::new(AtomicUsize::new(0));
    tracing::subscriber::set_global_default(Warnings(warnings.clone())).unwrap();
    let (server, origin) = (Server::start(), Memory::with([flag(1)]));
    server.run::<()>(&["ACL", "SETUSER", "default", "-client|tracking"]);
    let proxy = Proxy::to(&server);
    let (here, there) = (
        origin.cache(&proxy.connect().await),
        origin.cache(&server.connect().await),
    );
    for value in 2..4 {
        there.save(flag(value)).await.unwrap();
        eventually("it is a hit", async || {
            let hits = here.stats().hits;
            assert_eq!(read(&here).await.value, value);
            here.stats().hits > hits
        })
        .await;
        let before = (server.sent("hmget"), server.sent("evalsha"));
        assert!(!in_memory(&here).await);
        assert_eq!(
            (server.sent("hmget"), server.sent("evalsha")),
            (before.0 + 2, before.1)
        );
        proxy.cut();
    }
    assert_eq!(warnings.load(SeqCst), 1);
}

#[tokio::test]
async fn a_copy_is_not_given_to_a_loader_and_does_not_survive_its_scope() {
    let (server, origin) = (Server::start(), Memory::with([flag(1)]));
    let scope = server.connect().await.scope("acme");
    let (cache, minute) = (origin.cache(&scope), std::time::Duration::from_secs(60));
    let outer = scope.value_cache::<u8, u32>("outer", minute);
    for value in 2..4 {
        eventually("it is in memory", async || in_memory(&cache).await).await;
        origin.put(flag(value));
        // The entry goes, and no invalidation comes.
        server.run::<()>(&["SWAPDB", "0", &value.to_string()]);
        let load = async { Ok::<_, Fire>(read(&cache).await.value) };
        if value == 2 {
            assert_eq!(*outer.get_with(0, load).await.unwrap(), value);
        } else {
            scope.clear().await.unwrap();
            assert_eq!(load.await, Ok(value));
        }
    }
}
