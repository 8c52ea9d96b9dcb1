//! Sending a request to the server that holds its key.

use std::fmt;
use std::sync::{Arc, OnceLock};

use futures_util::future::try_join_all;
use redis::{ConnectionInfo, FromRedisValue, Pipeline, RedisError, ServerError, Value};

use super::deadline::Deadline;
use super::link::Link;
use super::listen::Hub;
use super::node::{Dialer, Node};
use super::orphans::Orphans;
use super::request::Terms;
use super::topology::Topology;
use super::{Config, Lifetime, Observer, Request, ServerInfo};
use crate::{Error, Result};

/// A set of connections to the primaries. Clones share them.
#[derive(Clone)]
pub(crate) struct Redis(pub(super) Arc<Connections>);

pub(super) struct Connections {
    pub(super) config: Arc<Config>,
    pub(super) topology: Topology,
    pub(super) hub: OnceLock<Arc<Hub>>,
    pub(super) orphans: Orphans,
}

/// Why an attempt gave no reply.
#[derive(Clone)]
pub(super) enum Failure {
    /// There was no connection to send it on.
    Unsent(Error),
    /// The connection ended or went silent after it was sent.
    Lost(Arc<Link>, RedisError),
    /// The server answered with an error.
    Answered(Arc<Link>, ServerError),
}

impl Failure {
    pub(super) fn is_unknown_script(&self) -> bool {
        matches!(self, Self::Answered(_, answer) if answer.code() == "NOSCRIPT")
    }
}

/// A reply, and the connection that it came on.
pub(super) struct Answer {
    pub(super) value: Value,
    pub(super) link: Arc<Link>,
}

/// Reads a reply as a `T`.
pub(crate) fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    T::from_redis_value(reply).map_err(Error::server)
}

impl Redis {
    pub(crate) async fn connect(seeds: Vec<ConnectionInfo>, config: Arc<Config>) -> Result<Self> {
        let topology = Topology::discover(
            seeds,
            &Dialer {
                config: config.clone(),
                observer: None,
            },
        )
        .await?;
        Ok(Self(Arc::new(Connections {
            config,
            topology,
            hub: OnceLock::new(),
            orphans: Orphans::default(),
        })))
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
        let topology = self.0.topology.branch(&Dialer {
            config: config.clone(),
            observer,
        });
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
        self.0.topology.refresh(true).await?;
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
    pub(crate) async fn send<T: FromRedisValue>(&self, request: Request) -> Result<T> {
        parse(self.ask(request, None).await?.value)
    }

    /// Sends a request to the node that holds its key, or to the `pinned` one and no other.
    pub(super) async fn ask(
        &self,
        mut request: Request,
        pinned: Option<Arc<Node>>,
    ) -> Result<Answer> {
        if request.terms.ordered {
            self.outwait_orphans(request.key()).await?;
        }
        let (node, routing) = match pinned {
            Some(node) => (node, Routing::Pinned),
            None => (self.0.topology.route(&request), Routing::ByKey),
        };
        match self.attempt(&node, &mut request, false).await {
            Ok(answer) => Ok(answer),
            Err(failure) => Box::pin(self.recover(node, request, failure, routing)).await,
        }
    }

    /// A connection to `node` on which a request with these terms may be sent now.
    pub(super) async fn link(&self, node: &Arc<Node>, terms: Terms) -> Result<Arc<Link>, Failure> {
        // The option accepts the early loss of records with a lifetime, and of nothing else.
        let stores = match self.0.config.allow_eviction {
            true => terms.stores.min(Some(Lifetime::Unlimited)),
            false => terms.stores,
        };
        loop {
            let link = node.link(terms.impatient).await.map_err(Failure::Unsent)?;
            if stores.is_some() || terms.ordered {
                let checked = link.check_write(stores, terms.ordered).await;
                checked.map_err(Failure::Unsent)?;
            }
            match terms.ordered.then(|| node.unanswered.hold(&link)).flatten() {
                Some(until) => tokio::time::sleep_until(until.into()).await,
                None => return Ok(link),
            }
        }
    }

    /// Sends a request once. `asking` follows an `ASK` redirect.
    pub(super) async fn attempt(
        &self,
        node: &Arc<Node>,
        request: &mut Request,
        asking: bool,
    ) -> Result<Answer, Failure> {
        let link = self.link(node, request.terms).await?;
        let deadline = self.set_deadlines(&link, [&mut *request])?;
        let mut connection = link.connection.clone();
        let reply = if asking {
            let mut pipeline = Pipeline::new();
            pipeline.cmd("ASKING").add_command(request.cmd.clone());
            let replies = Box::pin(connection.send_packed_commands(&pipeline, 1, 1));
            let replies = self.awaiting(node, &link, deadline, replies).await;
            replies.map(|mut replies| replies.pop().unwrap_or_default())
        } else {
            let reply = connection.send_packed_command(&request.cmd);
            self.awaiting(node, &link, deadline, reply).await
        };
        match reply {
            Ok(reply) => judge(&link, reply).map(|value| Answer { value, link }),
            Err(error) => Err(Failure::Lost(link, error)),
        }
    }

    /// Gives one deadline to those of `requests` that need one, as they are about to be sent on `link`.
    pub(super) fn set_deadlines<'a>(
        &self,
        link: &Link,
        requests: impl IntoIterator<Item = &'a mut Request>,
    ) -> Result<Option<Deadline>, Failure> {
        let mut ordered = requests
            .into_iter()
            .filter(|request| request.terms.ordered)
            .peekable();
        if ordered.peek().is_none() {
            return Ok(None);
        }
        let deadline = link
            .deadline(self.0.config.timeout)
            .map_err(Failure::Unsent)?;
        ordered.for_each(|request| request.set_deadline(deadline.server_millis));
        Ok(Some(deadline))
    }
}

/// Which node a request goes to when it is sent again.
#[derive(Clone, Copy)]
pub(super) enum Routing {
    ByKey,
    Pinned,
}

pub(super) fn judge(link: &Arc<Link>, reply: Value) -> Result<Value, Failure> {
    match reply {
        Value::ServerError(answer) => Err(Failure::Answered(link.clone(), answer)),
        reply => Ok(reply),
    }
}

impl fmt::Debug for Redis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.topology.fmt(f)
    }
}
