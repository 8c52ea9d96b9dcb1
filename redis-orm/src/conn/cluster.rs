//! Which primary of a Redis Cluster holds which keys.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use futures_util::future::select_ok;
use parking_lot::Mutex;
use redis::{ConnectionInfo, Value};

use super::config::relocate;
use super::link::{unavailable, unusable};
use super::node::{Dialer, Location, Node};
use super::parse;
use super::shared_attempt::SharedAttempt;
use crate::{Error, Result};

const SLOTS: u16 = 16384;

/// How many nodes are asked for the slot map at once, so that a dead one delays nothing.
const ASKED_AT_ONCE: usize = 3;

/// The slots after the range before, up to and including `last`.
#[derive(Clone)]
struct Range {
    last: u16,
    primary: ConnectionInfo,
}

pub(super) struct Cluster {
    pub(super) seeds: Vec<ConnectionInfo>,
    dialer: Dialer,
    nodes: Mutex<HashMap<String, Arc<Node>>>,
    map: ArcSwap<Vec<(Range, Arc<Node>)>>,
    refresh: SharedAttempt<Result<()>>,
}

impl Cluster {
    pub(super) async fn discover(seeds: Vec<ConnectionInfo>, dialer: Dialer) -> Result<Arc<Self>> {
        let cluster = Self::new(seeds, dialer);
        cluster.refresh().await?;
        Ok(cluster)
    }

    /// The same cluster over connections of its own.
    pub(super) fn branch(&self, dialer: Dialer) -> Arc<Self> {
        let cluster = Self::new(self.seeds.clone(), dialer);
        cluster.adopt(self.map.load().iter().map(|(range, _)| range.clone()));
        cluster
    }

    fn new(seeds: Vec<ConnectionInfo>, dialer: Dialer) -> Arc<Self> {
        Arc::new(Self {
            seeds,
            dialer,
            nodes: Mutex::default(),
            map: ArcSwap::default(),
            refresh: SharedAttempt::new(),
        })
    }

    /// The primary that is thought to hold `key`. If it does not, it says who does.
    pub(super) fn route(&self, key: &[u8]) -> Arc<Node> {
        let (map, slot) = (self.map.load(), slot(key));
        map[map
            .partition_point(|(range, _)| range.last < slot)
            .min(map.len() - 1)]
        .1
        .clone()
    }

    pub(super) fn primaries(&self) -> Vec<Arc<Node>> {
        let mut primaries: Vec<_> = self
            .map
            .load()
            .iter()
            .map(|(_, node)| node.clone())
            .collect();
        primaries.sort_by_cached_key(|node| format!("{node:?}"));
        primaries.dedup_by(|a, b| Arc::ptr_eq(a, b));
        primaries
    }

    /// The node that a `MOVED` or `ASK` names, as `3999 host:port`.
    pub(super) fn redirected(&self, redirect: &str) -> Option<Arc<Node>> {
        let (host, port) = redirect.split_once(' ')?.1.rsplit_once(':')?;
        Some(self.node(&relocate(&self.seeds[0], host, port.parse().ok()?)))
    }

    fn node(&self, server: &ConnectionInfo) -> Arc<Node> {
        let mut nodes = self.nodes.lock();
        nodes
            .entry(server.addr().to_string())
            .or_insert_with(|| self.dialer.node(Location::At(server.clone())))
            .clone()
    }

    /// Reads the slot map again, whether or not the caller waits for it.
    pub(super) fn refresh(self: &Arc<Self>) -> impl Future<Output = Result<()>> + use<> {
        let cluster = self.clone();
        self.refresh
            .join(|_| true, Box::pin(async move { cluster.read_map().await }))
    }

    async fn read_map(&self) -> Result<()> {
        let mut known: Vec<_> = self
            .map
            .load()
            .iter()
            .map(|(range, _)| &range.primary)
            .chain(&self.seeds)
            .cloned()
            .collect();
        known.sort_by_cached_key(|server| server.addr().to_string());
        known.dedup_by(|a, b| a.addr() == b.addr());
        fastrand::shuffle(&mut known);
        let mut outcome = Ok(());
        for servers in known.chunks(ASKED_AT_ONCE) {
            let answer = select_ok(servers.iter().map(|server| Box::pin(self.ask(server)))).await;
            outcome = answer.map(|(ranges, _)| self.adopt(ranges));
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    async fn ask(&self, server: &ConnectionInfo) -> Result<Vec<Range>> {
        let link = self.node(server).link(false).await?;
        let reply = redis::cmd("CLUSTER")
            .arg("SLOTS")
            .query_async::<Vec<Vec<Value>>>(&mut link.connection.clone())
            .await;
        let mut ranges = Vec::new();
        for range in reply
            .inspect_err(|_| link.fuse.blow())
            .map_err(|error| unusable(&link.address, error))?
        {
            let [_, last, Value::Array(primary), ..] = &range[..] else {
                return Err(Error::server("a malformed slot map"));
            };
            let (host, port): (Option<String>, u16) =
                parse(Value::Array(primary.iter().take(2).cloned().collect()))?;
            ranges.push(Range {
                last: parse(last.clone())?,
                primary: relocate(server, &host.unwrap_or_default(), port),
            });
        }
        if ranges.is_empty() {
            return Err(unavailable(
                &link.address,
                "the cluster has no slots assigned",
            ));
        }
        ranges.sort_by_key(|range| range.last);
        Ok(ranges)
    }

    fn adopt(&self, ranges: impl IntoIterator<Item = Range>) {
        let map: Vec<_> = ranges
            .into_iter()
            .map(|range| (range.clone(), self.node(&range.primary)))
            .collect();
        self.nodes
            .lock()
            .retain(|_, node| map.iter().any(|(_, primary)| Arc::ptr_eq(node, primary)));
        self.map.store(Arc::new(map));
    }
}

/// The slot of a key: that of its `{tag}`, if it has one that is not empty.
pub(super) fn slot(key: &[u8]) -> u16 {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        rest.iter()
            .position(|&byte| byte == b'}')
            .filter(|&len| len > 0)
            .map(|len| &rest[..len])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS
}
