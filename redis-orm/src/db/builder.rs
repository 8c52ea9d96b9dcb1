//! How a [`Db`] connects.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tracing::{Instrument, debug_span};

use crate::base::key::Namespace;
use crate::conn::{Config, Redis};
use crate::db::Settings;
use crate::db::target::{self, Target};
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
    config: Config,
}

impl DbBuilder {
    pub(crate) fn new(target: Target) -> Self {
        Self {
            targets: vec![target],
            prefix: "orm".to_owned(),
            run_ttl: None,
            run_partitions: None,
            config: Config::default(),
        }
    }

    /// Starts every key with this and a colon. The default is `orm`.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// How long to wait for a reply, and for a server that says it is not ready. The default is 5 s.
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
        self.config.login = Some((user.into(), password.into()));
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
        self.config.certificates = Some(certificates);
        self
    }

    /// Keeps `server` for as long as any connection may be made to it.
    #[cfg(all(feature = "temporary", unix))]
    pub(crate) fn owning(mut self, server: crate::conn::temporary::Temporary) -> Self {
        self.config.temporary = Some(server);
        self
    }

    /// Connects, and checks the login and the server's version.
    pub async fn connect(self) -> Result<Db> {
        let namespace = Namespace::root(&self.prefix)?;
        let seeds = target::resolve(self.targets)?
            .into_iter()
            .map(|seed| self.config.secure(seed))
            .collect::<Result<Vec<_>>>()?;
        if self.config.timeout.is_zero() || self.config.connect_timeout.is_zero() {
            return Err(Error::config("a time-out must be longer than zero"));
        }
        if self.run_partitions == Some(0) {
            return Err(Error::config("runs need at least one partition"));
        }
        let (database, config) = (seeds[0].redis_settings().db(), Arc::new(self.config));
        let redis = Redis::connect(seeds, config.clone())
            .instrument(debug_span!("db.connect"))
            .await?;
        let settings = Settings {
            timeout: config.timeout,
            allow_eviction: config.allow_eviction,
            keyspace: format!("{} {database} {}", redis.identity(), self.prefix).into(),
            run_ttl: self.run_ttl,
            run_partitions: self.run_partitions,
        };
        Ok(Db::new(redis, namespace, settings))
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
