//! Walking the keys that match a pattern, on every primary.

use std::sync::Arc;

use super::node::Node;
use super::{Redis, Request, parse};
use crate::{Error, Result};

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
        loop {
            match self.step().await? {
                Some(keys) if keys.is_empty() => {}
                page => return Ok(page),
            }
        }
    }

    /// The keys, if any, that one `SCAN` finds; `None` at the end.
    pub(crate) async fn step(&mut self) -> Result<Option<Vec<String>>> {
        let Some(node) = self.nodes().await?.last().cloned() else {
            return Ok(None);
        };
        let mut scan = redis::cmd("SCAN");
        scan.arg(self.cursor)
            .arg(("MATCH", &self.pattern, "COUNT", PAGE));
        let (cursor, keys) = parse(self.redis.send_to(node, Request::keyless(scan)).await?)?;
        self.cursor = cursor;
        if cursor == 0 {
            self.nodes().await?.pop();
        }
        Ok(Some(keys))
    }

    /// Where the walk has got to, unless it has ended.
    pub(crate) fn position(&self) -> Option<String> {
        let left = self.nodes.as_ref().map(Vec::len).filter(|left| *left > 0)?;
        Some(format!("{left}-{}", self.cursor))
    }

    /// Goes on from the [`position`](Self::position) of an earlier walk.
    pub(crate) async fn seek(&mut self, position: &str) -> Result<()> {
        let parts = position.split_once('-');
        let parts =
            parts.and_then(|(left, cursor)| Some((left.parse().ok()?, cursor.parse().ok()?)));
        let (left, cursor) = parts.ok_or_else(|| Error::Parse {
            expected: "cursor".to_owned(),
            text: position.to_owned(),
        })?;
        self.cursor = cursor;
        self.nodes().await?.truncate(left);
        Ok(())
    }

    async fn nodes(&mut self) -> Result<&mut Vec<Arc<Node>>> {
        let topology = &self.redis.0.topology;
        if self.nodes.is_none() {
            topology.refresh(true).await?;
        }
        Ok(self.nodes.get_or_insert_with(|| topology.primaries()))
    }
}
