use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use redis_orm::{Db, DbBuilder};

use crate::{Cluster, Server};

static SERVERS: LazyLock<Servers> =
    LazyLock::new(
        || match std::env::var("REDIS_ORM_TEST_TOPOLOGY").as_deref() {
            Err(_) | Ok("" | "single") => Servers::One(Server::start()),
            Ok("cluster") => Servers::Cluster(Cluster::start()),
            Ok(other) => panic!("REDIS_ORM_TEST_TOPOLOGY is {other:?}, not `single` or `cluster`"),
        },
    );

enum Servers {
    One(Server),
    Cluster(Cluster),
}

/// A prefix of one test's own, on the server or cluster that the whole process shares.
#[derive(Debug)]
pub struct Bed {
    /// A `Db` under the prefix.
    pub db: Db,
    /// The prefix.
    pub prefix: String,
}

impl Bed {
    /// Takes a new prefix.
    pub async fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let prefix = format!("t{}", NEXT.fetch_add(1, Ordering::Relaxed));
        Self {
            db: builder(&prefix).connect().await.unwrap(),
            prefix,
        }
    }

    /// Whether the tests are running on a cluster.
    pub fn is_cluster(&self) -> bool {
        self.servers().len() > 1
    }

    /// The shared primaries. Other tests use them too: look, and change nothing outside the prefix.
    pub fn servers(&self) -> &'static [Server] {
        primaries()
    }

    /// A builder for another `Db` under the same prefix.
    pub fn builder(&self) -> DbBuilder {
        builder(&self.prefix)
    }

    /// Another `Db` under the same prefix, which shares nothing with the first, as in another process.
    pub async fn connect(&self) -> Db {
        self.builder().connect().await.unwrap()
    }

    /// What a child process gives to [`connect`].
    pub fn address(&self) -> String {
        format!("{}#{}", primaries()[0].url(), self.prefix)
    }

    /// Every key under the prefix, sorted.
    pub fn keys(&self) -> Vec<String> {
        let mut keys: Vec<_> = primaries()
            .iter()
            .flat_map(|server| server.keys(&format!("{}:*", self.prefix)))
            .collect();
        keys.sort();
        keys
    }
}

fn primaries() -> &'static [Server] {
    match &*SERVERS {
        Servers::One(server) => std::slice::from_ref(server),
        Servers::Cluster(cluster) => &cluster.servers,
    }
}

fn builder(prefix: &str) -> DbBuilder {
    // A machine that is busy with other tests is not an outage.
    primaries()[0]
        .builder()
        .prefix(prefix)
        .timeout(crate::PATIENCE / 2)
        .connect_timeout(crate::PATIENCE / 2)
}

/// Connects to a [`Bed::address`], or to a plain URL.
pub async fn connect(address: &str) -> Db {
    match address.split_once('#') {
        Some((url, prefix)) => Db::builder(url).prefix(prefix).connect().await.unwrap(),
        None => Db::connect(address).await.unwrap(),
    }
}
