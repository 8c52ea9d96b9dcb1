//! Lifetimes and deadlines.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::{BoxFuture, try_join_all};

use super::engine::Engine;
use super::keys::{Keys, shard_script};
use super::row::Row;
use super::{Model, Record, Table, limits};
use crate::conn::{Lifetime, Script};
use crate::value::{IdArg, to_key};
use crate::{Error, Result};

static DEADLINE: Script = shard_script!(Writes, "lua/deadline.lua");
static SWEEP: Script = shard_script!(Frees, "lua/sweep.lua");

#[derive(Clone, Copy)]
enum Deadline {
    In(Duration),
    At(SystemTime),
    Never,
}

/// A lifetime in milliseconds, rounded up.
pub(super) fn millis(lifetime: Duration) -> Result<u64> {
    let millis = lifetime.as_nanos().div_ceil(1_000_000);
    if millis > limits::LIFETIME.into() {
        let days =
            |millis: u128| usize::try_from(millis.div_ceil(86_400_000)).unwrap_or(usize::MAX);
        let what = "a lifetime, in days,".to_owned();
        return Err(Error::TooLarge {
            what,
            size: days(millis),
            limit: days(limits::LIFETIME.into()),
        });
    }
    Ok(millis as u64)
}

impl<M: Model> Table<M> {
    /// The same table, whose new and upserted records expire after `ttl`. If that is zero, writing
    /// them gives [`Error::Refused`].
    pub fn with_ttl(&self, ttl: Duration) -> Self {
        Self::over(self.engine.with_ttl(ttl))
    }

    /// Makes a record expire `ttl` from now, and says whether it was there.
    pub fn expire(&self, id: impl IdArg<M::Id>, ttl: Duration) -> BoxFuture<'_, Result<bool>> {
        Box::pin(
            self.engine
                .move_deadline("expire", to_key(&id.into_id()), Deadline::In(ttl)),
        )
    }

    /// Makes a record expire at `deadline` by the server's clock, and says whether it was there.
    pub fn expire_at(
        &self,
        id: impl IdArg<M::Id>,
        deadline: SystemTime,
    ) -> BoxFuture<'_, Result<bool>> {
        Box::pin(self.engine.move_deadline(
            "expire_at",
            to_key(&id.into_id()),
            Deadline::At(deadline),
        ))
    }

    /// Removes a record's deadline, and says whether the record was there.
    pub fn persist(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<bool>> {
        Box::pin(
            self.engine
                .move_deadline("persist", to_key(&id.into_id()), Deadline::Never),
        )
    }

    /// [`get`](Self::get) and [`expire`](Self::expire) in one step: what a sliding session needs.
    pub fn renew(
        &self,
        id: impl IdArg<M::Id>,
        ttl: Duration,
    ) -> BoxFuture<'_, Result<Option<Record<M>>>> {
        let id = id.into_id();
        Box::pin(self.engine.traced("renew", async move {
            let key = to_key(&id);
            let packed = self
                .engine
                .set_deadline(&key, Deadline::In(ttl), &self.engine.schema.names)
                .await?;
            Row::from_packed(packed.unwrap_or_default())?
                .map(|row| self.record(id, &key, row))
                .transpose()
        }))
    }

    /// The time that a record has left, or `None` if it has no deadline. A missing record gives [`Error::NotFound`].
    pub fn ttl(&self, id: impl IdArg<M::Id>) -> BoxFuture<'_, Result<Option<Duration>>> {
        let (engine, key) = (&self.engine, to_key(&id.into_id()));
        Box::pin(engine.traced("ttl", async move {
            engine
                .lifetime(&key)
                .await?
                .ok_or_else(|| engine.schema.not_found(&key))
        }))
    }

    /// Reclaims the index entries of expired records now, and gives the number of those records.
    /// Ordinary use does the same a little at a time.
    pub async fn sweep(&self) -> Result<usize> {
        self.engine.traced("sweep", self.engine.keys.sweep()).await
    }
}

impl Engine {
    async fn move_deadline(
        &self,
        call: &'static str,
        id: String,
        deadline: Deadline,
    ) -> Result<bool> {
        Ok(self
            .traced(call, self.set_deadline(&id, deadline, &[]))
            .await?
            .is_some())
    }

    /// Gives the packed `fields` of the record, if it is there.
    async fn set_deadline(
        &self,
        id: &str,
        deadline: Deadline,
        fields: &[&str],
    ) -> Result<Option<Vec<u8>>> {
        let (how, millis, lifetime) = match deadline {
            Deadline::In(ttl) => ("in", millis(ttl)?, Lifetime::Limited),
            Deadline::At(time) => {
                millis(time.duration_since(SystemTime::now()).unwrap_or_default())?;
                (
                    "at",
                    time.duration_since(UNIX_EPOCH)
                        .unwrap_or_default()
                        .as_millis() as u64,
                    Lifetime::Limited,
                )
            }
            Deadline::Never => ("never", 0, Lifetime::Unlimited),
        };
        self.verify_shards().await?;
        let keys = &self.keys;
        let call = keys
            .script(&DEADLINE, keys.shard_of(id))
            .arg(id)
            .arg(how)
            .arg(millis);
        let mut reply: Vec<Vec<u8>> = keys.run(call.arg(fields).durable(lifetime)).await?;
        Ok(reply.pop())
    }
}

impl Keys {
    pub(super) async fn sweep(&self) -> Result<usize> {
        let counts = try_join_all((0..self.shards()).map(|shard| self.sweep_shard(shard))).await?;
        Ok(counts.iter().sum())
    }

    pub(super) async fn sweep_shard(&self, shard: usize) -> Result<usize> {
        let mut total = 0;
        loop {
            let (count, more): (usize, bool) = self.run(self.script(&SWEEP, shard)).await?;
            total += count;
            if !more {
                return Ok(total);
            }
        }
    }
}
