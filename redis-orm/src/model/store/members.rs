//! Reading a shard's sorted set with plain commands.

use redis::Cmd;

use super::keys::INDEX;
use super::shards::Shards;
use crate::Result;
use crate::model::schema::member::Range;

/// The members of one shard.
#[derive(Clone, Copy)]
pub(crate) struct Members<'a> {
    shards: &'a Shards,
    shard: usize,
}

impl<'a> Members<'a> {
    pub(crate) fn of(shards: &'a Shards, shard: usize) -> Self {
        Self { shards, shard }
    }

    fn key(self) -> String {
        self.shards.keys.key(self.shard, INDEX)
    }

    pub(crate) async fn contains(self, member: &[u8]) -> Result<bool> {
        let score: Option<f64> = self.shards.read(Cmd::zscore(self.key(), member)).await?;
        Ok(score.is_some())
    }

    /// Up to `most` members from the start of a range, in order.
    pub(crate) async fn first(self, range: &Range, most: usize) -> Result<Vec<Vec<u8>>> {
        let (low, high) = bounds(range);
        let read = Cmd::zrangebylex_limit(self.key(), low, high, 0, most as isize);
        self.shards.read(read).await
    }

    /// Pages through a range from its last member to its first. New ids and later times sort last, so
    /// going backwards leaves writers behind.
    pub(crate) fn backwards(self, range: Range) -> Pages<'a> {
        Pages {
            members: self,
            rest: Some(range),
        }
    }
}

/// The ends of a range as Redis takes them.
fn bounds((low, high): &Range) -> Range {
    ([b"[", &low[..]].concat(), [b"(", &high[..]].concat())
}

/// From [`Members::backwards`].
pub(crate) struct Pages<'a> {
    members: Members<'a>,
    /// What is left to read.
    rest: Option<Range>,
}

impl Pages<'_> {
    /// Up to `most` more members, or `None` after the last page.
    pub(crate) async fn next(&mut self, most: usize) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(rest) = self.rest.take() else {
            return Ok(None);
        };
        let (low, high) = bounds(&rest);
        let read = Cmd::zrevrangebylex_limit(self.members.key(), high, low, 0, most as isize);
        let page: Vec<Vec<u8>> = self.members.shards.read(read).await?;
        let last = page.last().filter(|_| page.len() == most);
        self.rest = last.map(|last| (rest.0, last.clone()));
        Ok(Some(page))
    }
}
