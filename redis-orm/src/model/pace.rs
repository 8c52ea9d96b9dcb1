//! Keeping a scan ahead of a table that grows.

use super::keys::Keys;
use super::limits;
use crate::Result;
use crate::conn::Request;

/// The most items that one command is asked for.
const WIDEST: usize = 4096;

/// A scan goes in the order of hashes, so new records land ahead of it whatever their ids. Its pages
/// grow as the table does, so that each covers as great a share as it would have at the start.
pub(super) struct Pace<'a> {
    keys: &'a Keys,
    /// The records of the first shard, which stands for all: when it was first asked, and last.
    sizes: Option<(usize, usize)>,
}

impl<'a> Pace<'a> {
    pub(super) fn new(keys: &'a Keys) -> Self {
        Self { keys, sizes: None }
    }

    /// The size of the next page, given that of the first.
    pub(super) fn page(&self, first: usize) -> usize {
        let (before, now) = self.sizes.unwrap_or_default();
        (first.saturating_mul(now) / before.max(limits::PAGE)).clamp(first, WIDEST)
    }

    /// Runs `step`, and measures the table in the same round trip.
    pub(super) async fn during<T>(&mut self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let ask = Request::read(redis::Cmd::hlen(self.keys.key(0, "memos")));
        let (now, output) = tokio::try_join!(self.keys.db.redis().send(ask), step)?;
        self.sizes.get_or_insert((now, now)).1 = now;
        Ok(output)
    }
}
