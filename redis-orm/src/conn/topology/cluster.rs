//! Which primary of a Redis Cluster holds which keys.

use std::collections::HashMap;
use std::sync::Arc;

use arc_swap::ArcSwap;
use futures_util::future::select_ok;
use parking_lot::Mutex;
use redis::{ConnectionInfo, FromRedisValue, Value};

use super::node::{Dialer, Location, Node};
use crate::conn::config::relocate;
use crate::conn::link::{Link, unavailable, unusable};
use crate::conn::task::SharedAttempt;
use crate::{Error, Result};

const SLOTS: u16 = 16384;

/// The host of a node that is told to announce its name, and has none.
const UNNAMED: &str = "?";

/// How many nodes are asked for the slot map at once, so that a dead one delays nothing.
const ASKED_AT_ONCE: usize = 3;

/// The slots after the range before, up to and including `last`.
#[derive(Clone)]
struct Range {
    last: u16,
    primary: ConnectionInfo,
}

impl Range {
    /// Reads a row of the reply that `server` gave to `CLUSTER SLOTS`.
    fn read(row: &[Value], server: &ConnectionInfo) -> Option<Self> {
        let [_, last, Value::Array(primary), ..] = row else {
            return None;
        };
        let text = |value| String::from_redis_value_ref(value).ok();
        let number = |value| u16::from_redis_value_ref(value).ok();
        let ip = || {
            let mut details = primary.get(3)?.as_map_iter()?;
            text(
                details
                    .find(|(name, _)| text(name).as_deref() == Some("ip"))?
                    .1,
            )
        };
        let host =
            text(primary.first()?).and_then(|host| if host == UNNAMED { ip() } else { Some(host) });
        Some(Self {
            last: number(last)?,
            primary: relocate(server, &host.unwrap_or_default(), number(primary.get(1)?)?),
        })
    }
}

pub(in crate::conn) struct Cluster {
    pub(in crate::conn) seeds: Vec<ConnectionInfo>,
    dialer: Dialer,
    nodes: Mutex<HashMap<String, Arc<Node>>>,
    map: ArcSwap<Vec<(Range, Arc<Node>)>>,
    refresh: SharedAttempt<Result<()>>,
}

impl Cluster {
    pub(in crate::conn) async fn discover(
        seeds: Vec<ConnectionInfo>,
        dialer: Dialer,
    ) -> Result<Arc<Self>> {
        let cluster = Self::new(seeds, dialer);
        cluster.refresh().await?;
        Ok(cluster)
    }

    /// The same cluster over connections of its own.
    pub(in crate::conn) fn branch(&self, dialer: Dialer) -> Arc<Self> {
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
            refresh: SharedAttempt::default(),
        })
    }

    /// The primary that is thought to hold `key`. If it does not, it says who does.
    pub(in crate::conn) fn route(&self, key: &[u8]) -> Arc<Node> {
        self.holder(slot(key))
    }

    fn holder(&self, slot: u16) -> Arc<Node> {
        let map = self.map.load();
        map[map
            .partition_point(|(range, _)| range.last < slot)
            .min(map.len() - 1)]
        .1
        .clone()
    }

    pub(in crate::conn) fn primaries(&self) -> Vec<Arc<Node>> {
        let mut primaries: Vec<_> = self
            .map
            .load()
            .iter()
            .map(|(_, node)| node.clone())
            .collect();
        primaries.sort_by_cached_key(|node| node.to_string());
        primaries.dedup_by(|a, b| Arc::ptr_eq(a, b));
        primaries
    }

    /// The node that a `MOVED` or `ASK` on `link` names, as `3999 host:port`. With no host it is on the
    /// same host. With the host `?` it has no name, and the slot map may have its IP address.
    pub(in crate::conn) async fn redirected(
        self: &Arc<Self>,
        link: &Link,
        redirect: &str,
    ) -> Option<Arc<Node>> {
        let (slot, address) = redirect.split_once(' ')?;
        let (host, port) = address.rsplit_once(':')?;
        let (slot, port, refresh) = (slot.parse().ok()?, port.parse().ok()?, self.refresh());
        if host == UNNAMED {
            _ = refresh.await;
            return Some(self.holder(slot));
        }
        Some(self.node(&relocate(&link.server, host, port)))
    }

    fn node(&self, server: &ConnectionInfo) -> Arc<Node> {
        let mut nodes = self.nodes.lock();
        nodes
            .entry(server.addr().to_string())
            .or_insert_with(|| self.dialer.node(Location::At(server.clone())))
            .clone()
    }

    /// Reads the slot map again, whether or not the caller waits for it.
    pub(in crate::conn) fn refresh(self: &Arc<Self>) -> impl Future<Output = Result<()>> + use<> {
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
        let (slots, mut connection) = (
            redis::cmd("CLUSTER").arg("SLOTS").take(),
            link.connection.clone(),
        );
        let reply: Vec<Vec<Value>> = link
            .ask(slots.query_async(&mut connection))
            .await
            .map_err(|error| unusable(&link.address, &self.dialer.config, error))?;
        let ranges = reply.iter().map(|range| Range::read(range, server));
        let mut ranges = ranges
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| Error::server("a malformed slot map"))?;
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
pub(in crate::conn) fn slot(key: &[u8]) -> u16 {
    let tag = key.iter().position(|&byte| byte == b'{').and_then(|open| {
        let rest = &key[open + 1..];
        rest.iter()
            .position(|&byte| byte == b'}')
            .filter(|&len| len > 0)
            .map(|len| &rest[..len])
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS
}
