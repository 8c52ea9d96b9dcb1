//! Waiting for a reply, and noticing a silent server even when every caller gives up before the time-out.

use std::sync::Arc;

use futures_util::future::join_all;
use redis::RedisResult;
use tokio::runtime::Handle;

use super::deadline::Deadline;
use super::link::Link;
use super::node::Node;
use super::{Redis, Request};

/// Something that has been sent and not answered. Dropping it means that nobody waits for the reply any more.
struct Sent<'a> {
    redis: &'a Redis,
    node: &'a Arc<Node>,
    link: &'a Arc<Link>,
    deadline: Option<Deadline>,
}

impl Sent<'_> {
    fn note_unanswered(&self) {
        if let Some(deadline) = self.deadline {
            self.node.unanswered.add(self.link, deadline);
        }
    }
}

impl Drop for Sent<'_> {
    /// A `PING` waits out the time-out in the caller's place.
    fn drop(&mut self) {
        self.note_unanswered();
        if self.node.open_link().is_some() && Handle::try_current().is_ok() {
            let (redis, pinned) = (self.redis.clone(), self.node.clone());
            let probe = async move { _ = redis.ping_node(pinned).await };
            drop(self.node.probe.join(|()| true, probe));
        }
    }
}

impl Redis {
    /// Waits for the reply to something that is sent on `link`, with the `deadline` of its writes.
    pub(super) async fn awaiting<T>(
        &self,
        node: &Arc<Node>,
        link: &Arc<Link>,
        deadline: Option<Deadline>,
        reply: impl Future<Output = RedisResult<T>>,
    ) -> RedisResult<T> {
        let sent = Sent {
            redis: self,
            node,
            link,
            deadline,
        };
        let reply = reply.await;
        if reply.is_err() {
            sent.note_unanswered();
        }
        std::mem::forget(sent);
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
