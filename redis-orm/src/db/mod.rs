//! The handle that everything starts from.

mod builder;
mod handles;
mod names;
mod target;

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::builder::DbBuilder;
use self::handles::Handles;
pub use self::target::Target;
use crate::Result;
use crate::base::key::Namespace;
use crate::conn::{Capability, Connection, Redis, ServerInfo};

/// The tag of the keys with which a server is tried out.
const TRIAL: &str = "trial";

/// A Redis server or cluster, and a namespace in it. Clones are cheap and share their connections.
///
/// ```no_run
/// # #[tokio::main] async fn main() -> redis_orm::Result<()> {
/// use redis_orm::Db;
///
/// let db = Db::builder("redis://127.0.0.1/").prefix("shop").connect().await?;
/// let tenant = db.scope("acme");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Db {
    shared: Arc<Shared>,
    namespace: Namespace,
}

struct Shared {
    redis: Redis,
    settings: Settings,
    handles: Handles,
    state: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

/// What the builder decided for the parts above the connection.
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) timeout: Duration,
    /// Whether records with a lifetime may be stored where a `volatile-*` policy can evict them.
    pub(crate) allow_eviction: bool,
    /// Whether a script may touch only one hash slot: on a cluster, or because the builder says so.
    pub(crate) one_slot: bool,
    /// The servers, the database and the prefix. Two `Db`s that have the same share their keys.
    keyspace: Arc<str>,
    pub(crate) run_ttl: Option<Duration>,
    pub(crate) run_partitions: Option<u8>,
}

impl Db {
    /// Connects with the default settings to a URL such as `redis://user:password@host:6379/0`,
    /// `rediss://host` or `unix:///run/redis.sock`.
    pub async fn connect(target: impl Into<Target>) -> Result<Self> {
        Self::builder(target).connect().await
    }

    /// Starts on a connection with a prefix, time-outs, TLS or Sentinel.
    pub fn builder(target: impl Into<Target>) -> DbBuilder {
        DbBuilder::new(target.into())
    }

    /// Starts a private server for tests, which is removed with the last clone of the `Db`.
    ///
    /// It runs the program that `REDIS_ORM_SERVER` names, or else the installed `redis-server` or
    /// `valkey-server`, on a Unix socket.
    #[cfg(all(feature = "temporary", unix))]
    pub async fn temporary() -> Result<Self> {
        let server = crate::conn::temporary::Temporary::start().await?;
        Self::builder(server.url()).owning(server).connect().await
    }

    pub(crate) fn new(redis: Redis, namespace: Namespace, settings: Settings) -> Self {
        let shared = Arc::new(Shared {
            redis,
            settings,
            handles: Handles::default(),
            state: Mutex::default(),
        });
        Self { shared, namespace }
    }

    /// A namespace inside this one, with its own tables, caches and runs. Scopes nest.
    pub fn scope(&self, name: impl fmt::Display) -> Self {
        Self {
            shared: self.shared.clone(),
            namespace: self.namespace.child(&name.to_string()),
        }
    }

    /// What every key starts with, before its colon.
    pub fn prefix(&self) -> &str {
        self.namespace.prefix()
    }

    /// The names of the scopes that this is in, the outermost first. It is empty for the `Db` that connected.
    pub fn scope_path(&self) -> Vec<String> {
        self.namespace.scopes()
    }

    /// A connection for commands of your own. It is not the one that the library uses, so a
    /// blocking command stalls nothing else. The prefix and the scope do not apply to it.
    pub fn connection(&self) -> Connection {
        Connection::new(self.redis())
    }

    /// The version, memory settings and persistence of each primary.
    pub async fn servers(&self) -> Result<Vec<ServerInfo>> {
        self.redis().servers().await
    }

    /// Tries each command that the library depends on, and says which the server or the user's ACL rule
    /// refuses. It leaves nothing behind.
    pub async fn capabilities(&self) -> Result<Vec<Capability>> {
        self.redis()
            .capabilities(&self.namespace.tagged(TRIAL))
            .await
    }

    /// The `Db` that this one is a scope of, at any depth, or else itself.
    pub(crate) fn root(&self) -> Self {
        Self {
            shared: self.shared.clone(),
            namespace: self.namespace.outermost(),
        }
    }

    pub(crate) fn redis(&self) -> &Redis {
        &self.shared.redis
    }

    pub(crate) fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.shared.settings
    }

    /// The one `T` that all clones and scopes of this `Db` share. It must not hold a `Db`.
    pub(crate) fn state<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut state = self.shared.state.lock();
        let entry = state
            .entry(TypeId::of::<T>())
            .or_insert_with(|| Arc::new(T::default()));
        entry
            .clone()
            .downcast()
            .expect("each entry has the type that it is filed under")
    }
}

impl fmt::Debug for Db {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Db")
            .field("redis", self.redis())
            .field("keys", &self.namespace.tagged("…"))
            .finish()
    }
}
