//! Reading records through the copies that `near` keeps.

use std::time::Duration;

use redis::Cmd;

use super::engine::{Engine, row_in};
use crate::Result;
use crate::conn::{Request, parse};
use crate::model::schema::limits;
use crate::model::schema::row::Row;

impl Engine {
    /// Drops the copies of records that were written, so that this process reads its own writes.
    pub(crate) fn forget<'a>(&self, ids: impl IntoIterator<Item = &'a str>) {
        let tracking = &self.copies.tracking;
        if tracking.has_started() {
            ids.into_iter()
                .for_each(|id| tracking.forget([&*self.shards.keys.record(id)]));
        }
    }

    /// The copy of a record, if a good one is kept.
    pub(crate) fn copy(&self, id: &str) -> Option<Row> {
        self.copies.near.as_ref()?.get(&self.shards.keys.record(id))
    }

    /// [`get_many`](Self::get_many), through the copies if the model keeps any.
    pub(crate) async fn get_many_near(&self, ids: &[String]) -> Result<Vec<Option<Row>>> {
        // The plain read checks the table's layout.
        let Some(near) = self.copies.near.as_ref().filter(|_| self.is_verified()) else {
            return self.get_many(ids).await;
        };
        let mut rows = Vec::from_iter(ids.iter().map(|id| self.copy(id)));
        let missed = Vec::from_iter((0..ids.len()).filter(|&at| rows[at].is_none()));
        for missed in missed.chunks(limits::PAGE * 4) {
            let keys = Vec::from_iter(missed.iter().map(|&at| self.shards.keys.record(&ids[at])));
            let stamps = Vec::from_iter(keys.iter().map(|key| near.stamp(key)));
            let reads = missed
                .iter()
                .zip(&keys)
                .flat_map(|(&at, key)| [self.read_fields(&ids[at]), Request::read(Cmd::pttl(key))]);
            let (reads, asked) = (Vec::from_iter(reads), std::time::Instant::now());
            let mut replies = near.redis().send_all(reads).await.into_iter();
            for ((&at, key), stamp) in missed.iter().zip(&keys).zip(stamps) {
                let (Some(fields), Some(left)) = (replies.next(), replies.next()) else {
                    break;
                };
                let left = u64::try_from(parse::<i64>(left?)?).unwrap_or(limits::LIFETIME);
                rows[at] = row_in(fields)?;
                if let Some(row) = &rows[at] {
                    near.keep(
                        key,
                        stamp,
                        row.clone(),
                        1,
                        Duration::from_millis(left).saturating_sub(asked.elapsed()),
                    );
                }
            }
            let missing = Vec::from_iter(
                missed
                    .iter()
                    .filter(|&&at| rows[at].is_none())
                    .map(|&at| &*ids[at]),
            );
            self.note_missing(&missing).await;
        }
        Ok(rows)
    }
}
