//! Lifetimes and deadlines.

use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;

use super::record::Record;
use super::table::Table;
use crate::Result;
use crate::model::schema::model::Model;
use crate::model::store::sweep::sweep;
use crate::model::write::deadline::{Deadline, Reply, SetDeadline};
use crate::value::{IdArg, to_key};

impl<M: Model> Table<M> {
    /// The same table, whose new and upserted records expire after `ttl`. If that is zero, writing
    /// them gives [`Error::Refused`](crate::Error::Refused).
    pub fn with_ttl(&self, ttl: Duration) -> Self {
        let mut table = self.clone();
        table.ttl = Some(ttl);
        table
    }

    /// Makes a record expire `ttl` from now, and says whether it was there.
    pub fn expire(&self, id: impl IdArg<M::Id>, ttl: Duration) -> BoxFuture<'_, Result<bool>> {
        self.set_deadline("expire", id.into_id(), Deadline::In(ttl))
    }

    /// Makes a record expire at `deadline` by the server's clock, and says whether it was there.
    pub fn expire_at(
        &self,
        id: impl IdArg<M::Id>,
        deadline: SystemTime,
    ) -> BoxFuture<'_, Result<bool>> {
        self.set_deadline("expire_at", id.into_id(), Deadline::At(deadline))
    }

    /// Removes a record's deadline, and says whether the record was there.
    pub fn persist(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<bool>> {
        self.set_deadline("persist", id.into_id(), Deadline::Never)
    }

    fn set_deadline(
        &self,
        call: &'static str,
        id: M::Id,
        deadline: Deadline,
    ) -> BoxFuture<'_, Result<bool>> {
        Box::pin(self.traced(call, async move {
            let id = &to_key(&id);
            let reply = SetDeadline {
                id,
                deadline,
                reads: false,
            }
            .send(self.engine())
            .await?;
            Ok(matches!(reply, Reply::Set(_)))
        }))
    }

    /// [`get`](Self::get) and [`expire`](Self::expire) in one step: what a sliding session needs.
    pub fn renew(
        &self,
        id: impl IdArg<M::Id>,
        ttl: Duration,
    ) -> BoxFuture<'_, Result<Option<Record<M>>>> {
        let id = id.into_id();
        Box::pin(self.traced("renew", async move {
            let key = to_key(&id);
            let request = SetDeadline {
                id: &key,
                deadline: Deadline::In(ttl),
                reads: true,
            };
            match request.send(self.engine()).await? {
                Reply::Set(Some(row)) => Record::from_row(&self.shared, id, &key, row).map(Some),
                Reply::Set(None) | Reply::Missing => Ok(None),
            }
        }))
    }

    /// The time that a record has left, or `None` if it has no deadline. A missing record gives
    /// [`Error::NotFound`](crate::Error::NotFound).
    pub fn ttl(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<Option<Duration>>> {
        let key = to_key(&id.into_id());
        Box::pin(self.traced("ttl", async move {
            let lifetime = self.engine().lifetime(&key).await?;
            lifetime.ok_or_else(|| M::__schema().not_found(&key))
        }))
    }

    /// Reclaims the index entries of expired records now, and gives the number of those records.
    /// Ordinary use does the same a little at a time.
    pub async fn sweep(&self) -> Result<usize> {
        self.traced("sweep", sweep(&self.engine().shards)).await
    }
}
