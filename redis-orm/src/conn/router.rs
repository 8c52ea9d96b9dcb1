//! Sending requests: each to the server that holds its key, and again only if it did not run.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::{join_all, try_join_all};
use redis::{ConnectionInfo, FromRedisValue, Pipeline, RedisError, ServerError, Value};

use super::link::{Link, unavailable};
use super::listen::Hub;
use super::node::{Dialer, Node};
use super::request::Terms;
use super::topology::Topology;
use super::{Config, Observer, Request, ServerInfo};
use crate::base::error::Cause;
use crate::{Error, Result};

const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// A set of connections to the primaries. Clones share them.
#[derive(Clone)]
pub(crate) struct Redis(pub(super) Arc<Connections>);

pub(super) struct Connections {
    pub(super) config: Arc<Config>,
    pub(super) topology: Topology,
    pub(super) hub: OnceLock<Arc<Hub>>,
}

/// Why an attempt gave no reply.
#[derive(Clone)]
enum Failure {
    /// There was no connection to send it on.
    Unsent(Error),
    /// The connection ended or went silent after it was sent.
    Lost(Arc<Link>, RedisError),
    /// The server answered with an error.
    Answered(Arc<Link>, ServerError),
}

impl Failure {
    fn is_unknown_script(&self) -> bool {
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
        }))
    }

    pub(crate) fn is_cluster(&self) -> bool {
        !matches!(self.0.topology, Topology::One(_))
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
    pub(super) async fn ask(&self, request: Request, pinned: Option<Arc<Node>>) -> Result<Answer> {
        let (node, routing) = match pinned {
            Some(node) => (node, Routing::Pinned),
            None => (self.0.topology.route(&request), Routing::ByKey),
        };
        match self.attempt(&node, &request, false).await {
            Ok(answer) => Ok(answer),
            Err(failure) => Box::pin(self.recover(node, request, failure, routing)).await,
        }
    }

    /// Sends requests in one round trip to each server, and gives their replies in order.
    ///
    /// They are not atomic, may run in any order, and share one time-out: callers bound the batch.
    pub(crate) async fn send_all(
        &self,
        requests: impl IntoIterator<Item = Request>,
    ) -> Vec<Result<Value>> {
        let mut batches: Vec<Batch> = Vec::new();
        for (position, request) in requests.into_iter().enumerate() {
            let node = self.0.topology.route(&request);
            let at = batches
                .iter()
                .position(|batch| Arc::ptr_eq(&batch.node, &node))
                .unwrap_or_else(|| {
                    batches.push(Batch {
                        node,
                        pipeline: Pipeline::new(),
                        members: Vec::new(),
                    });
                    batches.len() - 1
                });
            batches[at].pipeline.add_command(request.cmd);
            batches[at].members.push((position, request.terms));
        }
        let mut replies: Vec<_> = join_all(batches.into_iter().map(|batch| self.send_batch(batch)))
            .await
            .into_iter()
            .flatten()
            .collect();
        replies.sort_by_key(|(position, _)| *position);
        replies.into_iter().map(|(_, reply)| reply).collect()
    }

    async fn send_batch(&self, batch: Batch) -> Vec<(usize, Result<Value>)> {
        let Batch {
            node,
            pipeline,
            members,
        } = batch;
        let strictest = Terms {
            stores: members.iter().filter_map(|(_, terms)| terms.stores).max(),
            impatient: members.iter().all(|(_, terms)| terms.impatient),
            ..Terms::default()
        };
        let outcomes = async {
            let link = self.link(&node, strictest).await?;
            let mut connection = link.connection.clone();
            let replies = connection.send_packed_commands(&pipeline, 0, members.len());
            match self.awaiting(&node, replies).await {
                Ok(replies) => Ok(replies
                    .into_iter()
                    .map(|reply| judge(&link, reply))
                    .collect()),
                Err(error) => Err(Failure::Lost(link, error)),
            }
        };
        let outcomes: Vec<_> = outcomes
            .await
            .unwrap_or_else(|failure| vec![Err(failure); members.len()]);
        let (mut replies, mut retries) = (Vec::with_capacity(members.len()), Vec::new());
        let mut spelled_out = HashSet::new();
        for ((outcome, cmd), (position, terms)) in
            outcomes.into_iter().zip(pipeline.cmd_iter()).zip(members)
        {
            match outcome {
                Ok(reply) => replies.push((position, Ok(reply))),
                Err(failure) => {
                    // The first call to a script that the server lacks brings its source for the rest.
                    let lacked = terms.script.filter(|_| failure.is_unknown_script());
                    let is_coming = lacked.is_some_and(|script| !spelled_out.insert(script.sha()));
                    let (node, request) = (
                        node.clone(),
                        Request {
                            cmd: cmd.clone(),
                            terms,
                        },
                    );
                    retries.push(async move {
                        let answer = if is_coming {
                            self.ask(request, None).await
                        } else {
                            self.recover(node, request, failure, Routing::ByKey).await
                        };
                        (position, answer.map(|answer| answer.value))
                    });
                }
            }
        }
        replies.extend(join_all(retries).await);
        replies
    }

    async fn link(&self, node: &Arc<Node>, terms: Terms) -> Result<Arc<Link>, Failure> {
        let link = node.link(terms.impatient).await.map_err(Failure::Unsent)?;
        if let Some(lifetime) = terms.stores.filter(|_| !self.0.config.allow_eviction) {
            link.check_eviction(lifetime)
                .await
                .map_err(Failure::Unsent)?;
        }
        Ok(link)
    }

    async fn attempt(
        &self,
        node: &Arc<Node>,
        request: &Request,
        asking: bool,
    ) -> Result<Answer, Failure> {
        let link = self.link(node, request.terms).await?;
        let mut connection = link.connection.clone();
        let reply = if asking {
            let mut pipeline = Pipeline::new();
            pipeline.cmd("ASKING").add_command(request.cmd.clone());
            let replies = Box::pin(connection.send_packed_commands(&pipeline, 1, 1));
            let replies = self.awaiting(node, replies).await;
            replies.map(|mut replies| replies.pop().unwrap_or_default())
        } else {
            self.awaiting(node, connection.send_packed_command(&request.cmd))
                .await
        };
        match reply {
            Ok(reply) => judge(&link, reply).map(|value| Answer { value, link }),
            Err(error) => Err(Failure::Lost(link, error)),
        }
    }

    /// Tries again for as long as the request is known not to have run and there is hope, within the time-out.
    async fn recover(
        &self,
        mut node: Arc<Node>,
        mut request: Request,
        mut failure: Failure,
        routing: Routing,
    ) -> Result<Answer> {
        let Connections {
            topology, config, ..
        } = &*self.0;
        let Terms {
            writes,
            impatient,
            script,
            ..
        } = request.terms;
        let route = |node: &Arc<Node>, request: &Request| match routing {
            Routing::ByKey => topology.route(request),
            Routing::Pinned => node.clone(),
        };
        let started = Instant::now();
        let mut pause = Duration::from_millis(1);
        let mut rest = move || {
            let sleep = tokio::time::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            sleep
        };
        let (mut asking, mut may_reread) = (false, true);
        loop {
            let error = match failure {
                Failure::Unsent(error) => {
                    let _ = topology.refresh(!impatient && error.is_outage()).await;
                    let next = route(&node, &request);
                    // The node that is asked next may only name the dead one again.
                    if Arc::ptr_eq(&next, &node) || asking || impatient {
                        return Err(error);
                    }
                    rest().await;
                    node = next;
                    error
                }
                Failure::Lost(link, source) => {
                    let error = unavailable(&link.address, source.clone());
                    if source.is_timeout() {
                        node.abandon(&link, error.clone());
                    }
                    link.fuse.blow();
                    let _ = topology.refresh(false).await;
                    if writes {
                        return Err(Error::Indeterminate {
                            server: link.address.clone(),
                            source: Cause::new(source),
                        });
                    }
                    if source.is_timeout() || !std::mem::take(&mut may_reread) {
                        return Err(error);
                    }
                    error
                }
                Failure::Answered(link, answer) => {
                    match (answer.code(), script) {
                        ("NOSCRIPT", Some(script)) => request.spell_out(script),
                        (code @ ("MOVED" | "ASK"), _) => {
                            let _ = topology.refresh(false).await;
                            let next = answer
                                .details()
                                .and_then(|redirect| topology.redirected(redirect));
                            (node, asking) = (
                                next.ok_or_else(|| Error::server(answer.clone()))?,
                                code == "ASK",
                            );
                        }
                        (
                            code @ ("TRYAGAIN" | "CLUSTERDOWN" | "LOADING" | "BUSY" | "MASTERDOWN"
                            | "READONLY" | "NOREPLICAS" | "MISCONF"),
                            _,
                        ) => {
                            if code == "READONLY" {
                                link.fuse.blow();
                            }
                            if impatient && code != "TRYAGAIN" {
                                return Err(unavailable(&link.address, answer));
                            }
                            rest().await;
                            (node, asking) = (route(&node, &request), false);
                        }
                        ("OOM", _) => {
                            return Err(Error::Full {
                                server: link.address.clone(),
                            });
                        }
                        _ => return Err(Error::server(answer)),
                    }
                    unavailable(&link.address, answer)
                }
            };
            if started.elapsed() > config.timeout {
                return Err(error);
            }
            match self.attempt(&node, &request, asking).await {
                Ok(reply) => return Ok(reply),
                Err(next) => failure = next,
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Routing {
    ByKey,
    Pinned,
}

/// The requests of a `send_all` that go to one node, each with its position among them all.
struct Batch {
    node: Arc<Node>,
    pipeline: Pipeline,
    members: Vec<(usize, Terms)>,
}

fn judge(link: &Arc<Link>, reply: Value) -> Result<Value, Failure> {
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
