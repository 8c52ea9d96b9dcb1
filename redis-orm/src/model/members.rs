//! Reading a shard's index in pages.

use super::keys::Keys;
use super::query::ranges::Range;
use crate::Result;
use crate::conn::Request;

/// A walk over the members of a range, from the last to the first.
///
/// New ids and later times sort last, so going backwards leaves most writers behind. For one that
/// counts down, the walk ends at the member that was first when it began.
pub(super) struct Members<'a> {
    keys: &'a Keys,
    shard: usize,
    /// What is left to read.
    rest: Option<Range>,
    has_end: bool,
}

impl Keys {
    pub(super) fn members(&self, shard: usize, range: Range) -> Members<'_> {
        Members {
            keys: self,
            shard,
            rest: Some(range),
            has_end: false,
        }
    }

    /// Up to `most` members from the start of a range, in order.
    pub(super) async fn first_members(
        &self,
        shard: usize,
        range: &Range,
        most: usize,
    ) -> Result<Vec<Vec<u8>>> {
        self.read_members("ZRANGEBYLEX", shard, bounds(range), most)
            .await
    }

    async fn read_members(
        &self,
        command: &str,
        shard: usize,
        (from, to): Range,
        most: usize,
    ) -> Result<Vec<Vec<u8>>> {
        let mut read = redis::cmd(command);
        read.arg((self.key(shard, "index"), from, to, "LIMIT", 0, most));
        self.db.redis().send(Request::read(read)).await
    }

    /// Whether the index has this member.
    pub(super) async fn has_member(&self, shard: usize, member: &[u8]) -> Result<bool> {
        let read = redis::Cmd::zscore(self.key(shard, "index"), member);
        let score: Option<f64> = self.db.redis().send(Request::read(read)).await?;
        Ok(score.is_some())
    }
}

/// The ends of a range as Redis takes them.
fn bounds((low, high): &Range) -> Range {
    ([b"[", &low[..]].concat(), [b"(", &high[..]].concat())
}

impl Members<'_> {
    /// Up to `most` more members, or `None` after the last page.
    pub(super) async fn next_page(&mut self, most: usize) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(mut rest) = self.rest.take() else {
            return Ok(None);
        };
        let (keys, (low, high)) = (self.keys, bounds(&rest));
        let page = keys.read_members("ZREVRANGEBYLEX", self.shard, (high, low), most);
        let page = page.await?;
        if let Some(last) = page.last().filter(|_| page.len() == most) {
            rest.1 = last.clone();
            self.rest = if std::mem::replace(&mut self.has_end, true) {
                Some(rest)
            } else {
                let first = keys.first_members(self.shard, &rest, 1).await?.pop();
                first.map(|first| (first, rest.1))
            };
        }
        Ok(Some(page))
    }
}
