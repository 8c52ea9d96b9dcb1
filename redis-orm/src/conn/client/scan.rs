//! Walking the keys that match a pattern on every primary, or the fields of a hash.

use std::sync::Arc;

use redis::FromRedisValue;

use super::send::Answer;
use super::{Redis, parse};
use crate::conn::link::unavailable;
use crate::conn::request::Request;
use crate::conn::topology::Node;
use crate::{Error, Result};

/// The keys that one `SCAN` looks at, by default.
const PAGE: usize = 1000;

/// How often a walk starts again before it gives up.
const RESTARTS: u8 = 3;

/// A walk over the whole keyspace. It sees, at least once, every key that stays on its server meanwhile.
pub(crate) struct Scan {
    redis: Redis,
    pattern: String,
    /// The primaries that are left, the current one last. They are found at the first page.
    nodes: Option<Vec<Arc<Node>>>,
    cursor: Cursor,
    /// The keys that the next `SCAN` looks at.
    pub(crate) page: usize,
}

/// A place in a walk. It means something only to the process that gave it, since each has its own
/// hash seed: if another process answers, the walk starts again.
#[derive(Default)]
pub(crate) struct Cursor {
    at: u64,
    process: Option<String>,
    restarts: u8,
}

impl Cursor {
    /// Gives a reply's page, and whether it is the last.
    fn advance<T: FromRedisValue>(&mut self, Answer { value, link }: Answer) -> Result<(T, bool)> {
        let (next, page) = parse(value)?;
        let earlier = self.process.replace(link.process());
        if self.at == 0 || earlier.is_none_or(|process| process == link.process()) {
            self.at = next;
            return Ok((page, next == 0));
        }
        self.at = 0;
        if self.restarts == RESTARTS {
            let reason = "the server was replaced again and again during one scan";
            return Err(unavailable(&link.address, reason));
        }
        self.restarts += 1;
        Ok((page, false))
    }
}

impl Redis {
    pub(crate) fn scan(&self, pattern: String) -> Scan {
        Scan {
            redis: self.clone(),
            pattern,
            nodes: None,
            cursor: Cursor::default(),
            page: PAGE,
        }
    }

    /// About `count` more fields of a hash, and whether they are the last. Some may come twice.
    pub(crate) async fn scan_hash(
        &self,
        key: &str,
        cursor: &mut Cursor,
        count: usize,
    ) -> Result<(Vec<(String, Vec<u8>)>, bool)> {
        self.scan_key("HSCAN", key, cursor, count).await
    }

    /// The same for any command that walks one key, such as `ZSCAN`.
    pub(crate) async fn scan_key<T: FromRedisValue>(
        &self,
        command: &str,
        key: &str,
        cursor: &mut Cursor,
        count: usize,
    ) -> Result<(T, bool)> {
        let scan = redis::cmd(command)
            .arg((key, cursor.at, "COUNT", count))
            .take();
        cursor.advance(self.ask(Request::read(scan).impatient(), None).await?)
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

    /// Removes every key of the walk, and says how many there were.
    pub(crate) async fn unlink_all(mut self) -> Result<usize> {
        let mut removed = 0;
        while let Some(keys) = self.next_page().await? {
            let unlinks: Vec<_> = keys
                .iter()
                .map(|key| Request::write(redis::Cmd::unlink(key)))
                .collect();
            for reply in self.redis.send_all(unlinks).await {
                removed += parse::<usize>(reply?)?;
            }
        }
        Ok(removed)
    }

    /// The keys, if any, that one `SCAN` finds; `None` at the end.
    pub(crate) async fn step(&mut self) -> Result<Option<Vec<String>>> {
        let Some(node) = self.nodes().await?.last().cloned() else {
            return Ok(None);
        };
        let mut scan = redis::cmd("SCAN");
        scan.arg(self.cursor.at)
            .arg(("MATCH", &self.pattern, "COUNT", self.page));
        let answer = self.redis.ask(Request::keyless(scan), Some(node)).await?;
        let (keys, last) = self.cursor.advance(answer)?;
        if last {
            self.cursor = Cursor::default();
            self.nodes().await?.pop();
        }
        Ok(Some(keys))
    }

    /// Where the walk has got to, unless it has ended.
    pub(crate) fn position(&self) -> Option<String> {
        let left = self.nodes.as_ref().map(Vec::len).filter(|left| *left > 0)?;
        Some(format!("{left}-{}", self.cursor.at))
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
        self.cursor.at = cursor;
        self.nodes().await?.truncate(left);
        Ok(())
    }

    async fn nodes(&mut self) -> Result<&mut Vec<Arc<Node>>> {
        let topology = &self.redis.0.topology;
        if self.nodes.is_none() {
            topology.refresh().await?;
        }
        Ok(self.nodes.get_or_insert_with(|| topology.primaries()))
    }
}
