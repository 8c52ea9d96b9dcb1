//! How a [`Db`] connects.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tracing::{Instrument, debug_span};

use crate::base::key::Namespace;
use crate::conn::{Config, Credentials, Eviction, Login, Redis};
use crate::db::target::{self, Target};
use crate::db::{Settings, TRIAL};
use crate::{Db, Error, Result};

/// The settings of a [`Db`], from [`Db::builder`].
///
/// A Redis Cluster is recognised by itself when the `cluster` feature is on.
#[must_use = "call `connect`"]
pub struct DbBuilder {
    targets: Vec<Target>,
    prefix: String,
    run_ttl: Option<Duration>,
    run_partitions: Option<u8>,
    forbid_cross_slot: bool,
    config: Config,
}

impl DbBuilder {
    pub(crate) fn new(target: Target) -> Self {
        Self {
            targets: vec![target],
            prefix: "orm".to_owned(),
            run_ttl: None,
            run_partitions: None,
            forbid_cross_slot: false,
            config: Config::default(),
        }
    }

    /// Starts every key with this and a colon. The default is `orm`.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// How long to wait for a server that is silent or says that it is not ready, and for a call's turn
    /// under overload. The default is 5 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.config.timeout = timeout;
        self
    }

    /// How long to wait for a connection. The default is 2 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.config.connect_timeout = timeout;
        self
    }

    /// Logs in to the data servers as this ACL user, whatever the URL says. Sentinels get the URL's login.
    pub fn login(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        self.config.login = Some(Login::fixed(Credentials::new(user, password)));
        self
    }

    /// Logs in to the data servers with credentials that rotate, such as IAM or Entra tokens. `provider`
    /// is asked again before they expire and when a server refuses them, and open connections then log in again.
    ///
    /// ```no_run
    /// # async fn fetch_token() -> std::io::Result<String> { Ok(String::new()) }
    /// # async fn connect() -> redis_orm::Result<()> {
    /// use std::time::Duration;
    ///
    /// use redis_orm::{Credentials, Db};
    ///
    /// async fn credentials() -> std::io::Result<Credentials> {
    ///     Ok(Credentials::new("shop", fetch_token().await?).valid_for(Duration::from_secs(900)))
    /// }
    ///
    /// let db = Db::builder("rediss://db").credentials(credentials).connect().await?;
    /// # Ok(()) }
    /// ```
    pub fn credentials<F, E>(mut self, provider: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credentials, E>> + Send + 'static,
        E: Into<Box<dyn std::error::Error + Send + Sync>>,
    {
        self.config.login = Some(Login::new(provider));
        self
    }

    /// Acknowledges a write of a record or a run only once so many replicas have it, and otherwise gives
    /// [`Error::Indeterminate`]. With every replica that can be promoted, a fail-over loses no acknowledged write.
    pub fn wait_for_replicas(mut self, replicas: usize) -> Self {
        self.config.replicas = replicas;
        self
    }

    /// The `maxmemory-policy` of a server that does not report its own, such as `"noeviction"`. Without
    /// it, such a server is given no records or runs. A policy that the server does report counts instead.
    pub fn assume_eviction_policy(mut self, policy: impl Into<String>) -> Self {
        self.config.eviction_policy = Some(policy.into().trim().to_lowercase());
        self
    }

    /// Refuses transactions and relations across hash slots on one server too, as a cluster would. Use it
    /// behind a proxy that shards, and in tests of a program that will run on a cluster.
    pub fn forbid_cross_slot(mut self) -> Self {
        self.forbid_cross_slot = true;
        self
    }

    /// Stores records with a lifetime even where a `volatile-*` policy may evict them early.
    /// Under an `allkeys-*` policy, records and runs are refused all the same.
    pub fn allow_eviction(mut self) -> Self {
        self.config.allow_eviction = true;
        self
    }

    /// How long a run is kept after it ends, unless its workflow says. The default is for ever.
    pub fn run_ttl(mut self, ttl: Duration) -> Self {
        self.run_ttl = Some(ttl);
        self
    }

    /// How many hash slots runs are spread over. The first run or worker stores the number, and a
    /// different one is refused from then on. The default is the stored number, or else 16.
    pub fn run_partitions(mut self, partitions: u8) -> Self {
        self.run_partitions = Some(partitions);
        self
    }

    /// More cluster nodes or Sentinels, to ask when the first is down. Each has the URL's database,
    /// and its login unless it has one.
    #[cfg(any(feature = "cluster", feature = "sentinel"))]
    pub fn seeds(mut self, targets: impl IntoIterator<Item = impl Into<Target>>) -> Self {
        self.targets.extend(targets.into_iter().map(Into::into));
        self
    }

    /// Takes the URL and the seeds as Sentinels, and follows the primary that they know by this name.
    #[cfg(feature = "sentinel")]
    pub fn sentinel(mut self, service: impl Into<String>) -> Self {
        self.config.service = Some(service.into());
        self
    }

    /// The root certificate to trust in place of the system's, and a client certificate to show.
    /// The URL must be `rediss://`.
    #[cfg(feature = "tls")]
    pub fn tls(mut self, certificates: redis::TlsCertificates) -> Self {
        self.config.tls.certificates = Some(certificates);
        self
    }

    /// The name that every server's certificate must have. By default it is the server's own host or,
    /// since clusters and Sentinels often announce IP addresses, the URL's.
    #[cfg(feature = "tls")]
    pub fn tls_name(mut self, name: impl Into<String>) -> Self {
        self.config.tls.name = Some(name.into());
        self
    }

    /// Keeps `server` for as long as any connection may be made to it.
    #[cfg(all(feature = "temporary", unix))]
    pub(crate) fn owning(mut self, server: crate::conn::temporary::Temporary) -> Self {
        self.config.temporary = Some(server);
        self
    }

    /// Connects, and checks the login, the server's version and role, and that it runs this library's scripts.
    pub async fn connect(self) -> Result<Db> {
        let namespace = Namespace::root(&self.prefix)?;
        self.check()?;
        let (seeds, config) = (target::resolve(self.targets)?, self.config);
        #[cfg(feature = "tls")]
        let (seeds, config) = {
            let mut config = config;
            let seeds = seeds.into_iter().map(|seed| config.tls.secure(seed));
            (seeds.collect::<Result<Vec<_>>>()?, config)
        };
        let (database, config) = (seeds[0].redis_settings().db(), Arc::new(config));
        let connect = async {
            let redis = Redis::connect(seeds, config.clone()).await?;
            redis
                .check_scripts(&namespace.tagged(TRIAL))
                .await
                .map(|()| redis)
        };
        let redis = connect.instrument(debug_span!("db.connect")).await?;
        config.has_connected.store(true, Relaxed);
        let settings = Settings {
            timeout: config.timeout,
            allow_eviction: config.allow_eviction,
            one_slot: self.forbid_cross_slot || redis.is_cluster(),
            keyspace: format!("{} {database} {}", redis.identity(), self.prefix).into(),
            run_ttl: self.run_ttl,
            run_partitions: self.run_partitions,
        };
        Ok(Db::new(redis, namespace, settings))
    }

    fn check(&self) -> Result<()> {
        if self.config.timeout.is_zero() || self.config.connect_timeout.is_zero() {
            return Err(Error::config("a time-out must be longer than zero"));
        }
        if self.run_partitions == Some(0) {
            return Err(Error::config("runs need at least one partition"));
        }
        match self.config.eviction_policy.as_deref() {
            Some(policy) if Eviction::under(policy) == Eviction::Unknown => {
                Err(Error::config(format!(
                    "{policy:?} is not a `maxmemory-policy`, such as `noeviction` or `volatile-lru`"
                )))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for DbBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DbBuilder")
            .field("targets", &self.targets)
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}
