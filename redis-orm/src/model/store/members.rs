//! Reading a shard's sorted set with plain commands.

use futures_util::future::try_join;
use futures_util::stream::{self, BoxStream, TryStreamExt};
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

    /// The member in the middle of a range, unless writers have moved it away.
    async fn middle(self, range: &Range) -> Result<Option<Vec<u8>>> {
        let ((low, high), key) = (bounds(range), self.key());
        let (before, through): (isize, isize) = try_join(
            self.shards.read(Cmd::zlexcount(&key, "-", low)),
            self.shards.read(Cmd::zlexcount(&key, "-", high)),
        )
        .await?;
        let rank = before.midpoint(through);
        let mut found: Vec<Vec<u8>> = self.shards.read(Cmd::zrange(key, rank, rank)).await?;
        Ok(found
            .pop()
            .filter(|middle| (&range.0..&range.1).contains(&middle)))
    }

    /// Gives `take` every member of a range, `most` at a time and in no order. A long range is read as two halves, so
    /// that the server reads a page of one while the client takes a page of the other.
    pub(crate) async fn visit(
        self,
        range: Range,
        most: usize,
        mut take: impl FnMut(&[u8]),
    ) -> Result<()> {
        let mut take = |page: Vec<Vec<u8>>| page.iter().for_each(|member| take(member));
        let mut pages = self.backwards(range);
        take(pages.next(most).await?.unwrap_or_default());
        let Some(rest) = pages.rest else {
            return Ok(());
        };
        let halves = match self.middle(&rest).await? {
            Some(middle) => vec![(rest.0, middle.clone()), (middle, rest.1)],
            None => vec![rest],
        };
        let mut pages = stream::select_all(Vec::from_iter(
            halves
                .into_iter()
                .map(|half| self.backwards(half).into_stream(most)),
        ));
        while let Some(page) = pages.try_next().await? {
            take(page);
        }
        Ok(())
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

impl<'a> Pages<'a> {
    /// The pages that are left, each of up to `most` members.
    fn into_stream(self, most: usize) -> BoxStream<'a, Result<Vec<Vec<u8>>>> {
        let next = move |mut pages: Self| async move {
            Ok(pages.next(most).await?.map(|page| (page, pages)))
        };
        Box::pin(stream::try_unfold(self, next))
    }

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
