//! Reading a shard's index in pages.

use super::keys::Keys;
use super::query::ranges::Range;
use crate::Result;
use crate::conn::Request;

/// A walk over index members, in order.
///
/// It ends with the first page that is not full. To go on until a page is empty would be to follow
/// a steady writer for ever, since new ids sort last.
pub(super) struct Members<'a> {
    keys: &'a Keys,
    shard: usize,
    /// Where the next page starts, as `ZRANGE` takes it, if there is one.
    from: Option<Vec<u8>>,
    to: Vec<u8>,
}

impl Keys {
    pub(super) fn members(&self, shard: usize, (low, high): &Range) -> Members<'_> {
        Members {
            from: Some([b"[", &low[..]].concat()),
            to: [b"(", &high[..]].concat(),
            ..self.all_members(shard)
        }
    }

    pub(super) fn all_members(&self, shard: usize) -> Members<'_> {
        Members {
            keys: self,
            shard,
            from: Some(b"-".to_vec()),
            to: b"+".to_vec(),
        }
    }
}

impl Members<'_> {
    /// Up to `most` more members, or `None` after the last page.
    pub(super) async fn next_page(&mut self, most: usize) -> Result<Option<Vec<Vec<u8>>>> {
        let Some(from) = self.from.take() else {
            return Ok(None);
        };
        let mut range = redis::cmd("ZRANGE");
        range.arg((self.keys.key(self.shard, "index"), from, &self.to));
        range.arg(("BYLEX", "LIMIT", 0, most));
        let page: Vec<Vec<u8>> = self.keys.db.redis().send(Request::read(range)).await?;
        let last = page.last().filter(|_| page.len() == most);
        self.from = last.map(|last| [b"(", &last[..]].concat());
        Ok(Some(page))
    }

    pub(super) async fn first(mut self, most: usize) -> Result<Vec<Vec<u8>>> {
        Ok(self.next_page(most).await?.unwrap_or_default())
    }
}
