//! The connections of a `Db`, and sending requests on them.
//!
//! [`Redis::send`] picks the node, `send.rs` makes an attempt, and `recover.rs` decides what follows a failed one.

mod call;
mod capabilities;
mod connection;
mod listen;
mod meter;
mod orphans;
mod pipeline;
mod recover;
mod scan;
mod send;

use std::fmt;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use redis::{ConnectionInfo, FromRedisValue, Value};

pub(crate) use self::call::ScriptCall;
pub use self::capabilities::Capability;
pub use self::connection::Connection;
use self::listen::Hub;
pub(crate) use self::listen::{Event, Listener};
use self::orphans::Orphans;
pub(crate) use self::orphans::SharedCall;
use self::recover::Routing;
pub(crate) use self::scan::Cursor;
use self::send::Answer;
use super::config::Config;
use super::link::{Observer, ServerInfo};
use super::request::Request;
use super::topology::{Dialer, Node, Topology};
use crate::{Error, Result};

/// A set of connections to the primaries. Clones share them.
#[derive(Clone)]
pub(crate) struct Redis(Arc<Connections>);

struct Connections {
    config: Arc<Config>,
    topology: Topology,
    hub: OnceLock<Arc<Hub>>,
    orphans: Orphans,
}

/// Reads a reply as a `T`.
pub(crate) fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    T::from_redis_value(reply).map_err(Error::server)
}

impl Redis {
    pub(crate) async fn connect(seeds: Vec<ConnectionInfo>, config: Arc<Config>) -> Result<Self> {
        let topology = Topology::discover(seeds, &Dialer::new(config.clone(), None)).await?;
        Ok(Self(Arc::new(Connections {
            config,
            topology,
            hub: OnceLock::new(),
            orphans: Orphans::default(),
        })))
    }

    /// Whether both are clones of one.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The same servers over new connections, which run on the runtime that first uses them.
    pub(crate) fn independent(&self) -> Self {
        self.branch(None)
    }

    /// The same servers over new connections, whose pushes go to `observer`.
    pub(crate) fn observed(&self, observer: Arc<dyn Observer>) -> Self {
        self.branch(Some(observer))
    }

    fn branch(&self, observer: Option<Arc<dyn Observer>>) -> Self {
        let config = self.0.config.clone();
        let topology = self
            .0
            .topology
            .branch(&Dialer::new(config.clone(), observer));
        Self(Arc::new(Connections {
            config,
            topology,
            hub: OnceLock::new(),
            orphans: Orphans::default(),
        }))
    }

    pub(crate) fn is_cluster(&self) -> bool {
        !matches!(self.0.topology, Topology::One(_))
    }

    /// A name that every `Db` on these servers has, and no other.
    pub(crate) fn identity(&self) -> String {
        self.0.topology.identity()
    }

    pub(crate) async fn servers(&self) -> Result<Vec<ServerInfo>> {
        self.0.topology.refresh().await?;
        try_join_all(
            self.0
                .topology
                .primaries()
                .iter()
                .map(async |node| node.link(false).await?.fresh_info().await),
        )
        .await
    }

    /// Sends one request. It runs at most once, unless it only reads.
    pub(crate) fn send<T: FromRedisValue>(
        &self,
        request: Request,
    ) -> impl Future<Output = Result<T>> {
        let meter = meter::Meter::start(&request);
        self.ask(request, None).map(move |answer| {
            meter.end(&answer);
            parse(answer?.value)
        })
    }

    /// Sends a request to the node that holds its key, or to the `pinned` one and no other.
    #[expect(
        clippy::manual_async_fn,
        reason = "an `async fn` would hold the request twice"
    )]
    fn ask(
        &self,
        mut request: Request,
        pinned: Option<Arc<Node>>,
    ) -> impl Future<Output = Result<Answer>> {
        async move {
            if request.terms.ordered {
                self.outwait_orphans(request.key()).await?;
            }
            let (node, routing) = match pinned {
                Some(node) => (node, Routing::Pinned),
                None => (self.0.topology.route(request.key()), Routing::ByKey),
            };
            let recovery = match self.attempt(&node, &mut request, false).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => Box::pin(self.recover(node, request, failure, routing)),
            };
            recovery.await
        }
    }

    /// Whether every open connection answers. One that does not is closed.
    pub(crate) async fn ping(&self) -> bool {
        let links = Vec::from_iter(
            self.0
                .topology
                .primaries()
                .iter()
                .filter_map(|node| node.open_link()),
        );
        !join_all(links.iter().map(|link| link.ping()))
            .await
            .contains(&false)
    }
}

impl fmt::Display for Redis {
    /// The addresses of the primaries.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.topology.fmt(f)
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{self}]")
    }
}
