//! Walking the keys that match a pattern, on every primary.

use std::sync::Arc;

use super::node::Node;
use super::{Redis, Request, parse};
use crate::Result;

/// The keys that one `SCAN` looks at.
const PAGE: usize = 1000;

/// A walk over the whole keyspace. It sees, at least once, every key that stays on its server meanwhile.
pub(crate) struct Scan {
    redis: Redis,
    pattern: String,
    /// The primaries that are left, the current one last. They are found at the first page.
    nodes: Option<Vec<Arc<Node>>>,
    cursor: u64,
}

impl Redis {
    pub(crate) fn scan(&self, pattern: String) -> Scan {
        Scan {
            redis: self.clone(),
            pattern,
            nodes: None,
            cursor: 0,
        }
    }
}

impl Scan {
    /// The next keys, never an empty page; `None` at the end.
    pub(crate) async fn next_page(&mut self) -> Result<Option<Vec<String>>> {
        let topology = &self.redis.0.topology;
        if self.nodes.is_none() {
            topology.refresh(true).await?;
        }
        let nodes = self.nodes.get_or_insert_with(|| topology.primaries());
        while let Some(node) = nodes.last() {
            let scan = redis::cmd("SCAN")
                .arg(self.cursor)
                .arg("MATCH")
                .arg(&self.pattern)
                .arg("COUNT")
                .arg(PAGE)
                .take();
            let (cursor, keys): (u64, Vec<String>) = parse(
                self.redis
                    .send_to(node.clone(), Request::keyless(scan))
                    .await?,
            )?;
            self.cursor = cursor;
            if cursor == 0 {
                nodes.pop();
            }
            if !keys.is_empty() {
                return Ok(Some(keys));
            }
        }
        Ok(None)
    }
}
