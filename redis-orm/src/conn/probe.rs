//! Noticing a silent server, also when every caller gives up before the time-out.

use std::sync::Arc;

use futures_util::future::join_all;
use tokio::runtime::Handle;

use super::node::Node;
use super::{Redis, Request};

/// If it is dropped before its reply has come, a `PING` waits out the time-out in its place.
struct Doubt<'a>(&'a Redis, &'a Arc<Node>);

impl Drop for Doubt<'_> {
    fn drop(&mut self) {
        let Self(redis, node) = *self;
        if node.open_link().is_some() && Handle::try_current().is_ok() {
            let (redis, pinned) = (redis.clone(), node.clone());
            let probe = async move { _ = redis.ping_node(pinned).await };
            drop(node.probe.join(|()| true, probe));
        }
    }
}

impl Redis {
    /// Waits for the reply to something that is sent to `node`.
    pub(super) async fn awaiting<T>(&self, node: &Arc<Node>, reply: impl Future<Output = T>) -> T {
        let doubt = Doubt(self, node);
        let reply = reply.await;
        std::mem::forget(doubt);
        reply
    }

    /// Whether every open connection answers. One that does not is closed.
    pub(crate) async fn ping(&self) -> bool {
        let mut nodes = self.0.topology.primaries();
        nodes.retain(|node| node.open_link().is_some());
        let pings = nodes.into_iter().map(|node| self.ping_node(node));
        !join_all(pings).await.contains(&false)
    }

    async fn ping_node(&self, node: Arc<Node>) -> bool {
        let ping = Request::keyless(redis::cmd("PING")).impatient();
        self.ask(ping, Some(node)).await.is_ok()
    }
}
