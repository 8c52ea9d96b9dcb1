//! Paging through a cached list.

use tracing::Instrument;

use super::info::as_json;
use super::{EntryInfo, EntryState, SHOWN, StoredCache};
use crate::cache::store::format::{LIST, TOP};
use crate::conn::Request;
use crate::{Cursor, Error, Page, Result};

impl StoredCache {
    /// About 200 elements of the list with this owner, with their values. Pages are in no order, and one may repeat
    /// an element if the list changes meanwhile. An owner that has no list has no elements.
    pub async fn elements(&self, owner: &str, after: impl Cursor) -> Result<Page<EntryInfo>> {
        let after = after.text().unwrap_or("0");
        let cursor: u64 = after.parse().map_err(|_| Error::Parse {
            expected: "cursor".to_owned(),
            text: after.to_owned(),
        })?;
        let work = async {
            let key = self.redis_key(owner)?;
            let list = self.describe(std::slice::from_ref(&key)).await?.pop();
            let is_list =
                |list: &EntryInfo| matches!(list.state, EntryState::List | EntryState::PartialList);
            let Some(list) = list.filter(is_list) else {
                let (rows, next) = (Vec::new(), None);
                return Ok(Page { rows, next });
            };
            let scan = redis::cmd("HSCAN")
                .arg((&key, cursor, "COUNT", SHOWN))
                .take();
            let (next, mut fields): (u64, Vec<(String, Vec<u8>)>) =
                self.db.redis().send(Request::read(scan)).await?;
            fields.retain(|(field, _)| field != LIST && field != TOP);
            fields.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
            let element = |(field, bytes): (String, Vec<u8>)| EntryInfo {
                key: format!("{owner}:{field}"),
                element_of: Some(owner.to_owned()),
                state: EntryState::of(&bytes),
                ttl_ms: list.ttl_ms,
                value: as_json(&bytes),
                elements: None,
            };
            Ok(Page {
                rows: fields.into_iter().map(element).collect(),
                next: (next != 0).then(|| next.to_string()),
            })
        };
        work.instrument(self.span()).await
    }
}
