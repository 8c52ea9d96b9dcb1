//! Keeping entries right while their rows change.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;

use super::call::{contained, renewing};
use super::scripts::Role;
use super::{Content, Engine, Slot};
use crate::base::error::{BoxError, Cause};
use crate::base::token;
use crate::{Error, Result};

/// A write to some entries of one cache, from its intents to its end. If it is dropped, the intents
/// are left to expire, since the origin may yet commit.
pub(crate) struct Writing {
    engine: Arc<Engine>,
    token: String,
    /// Sorted and distinct.
    slots: Vec<Slot>,
}

impl Writing {
    /// Leaves an intent on each slot. An error means that the origin must not be touched.
    pub(crate) async fn begin(
        engine: &Arc<Engine>,
        mut slots: Vec<Slot>,
        will_publish: bool,
    ) -> Result<Self> {
        engine.check_batch(slots.len())?;
        slots.sort();
        slots.dedup();
        let writing = Self {
            engine: engine.clone(),
            token: token::random(),
            slots,
        };
        let regardless = engine.schema.write_when_down;
        match writing.intend(will_publish, regardless).await {
            Ok(()) => Ok(writing),
            Err(error) if regardless && error.is_outage() => Ok(writing),
            // Only the intent is in doubt. The write itself was not attempted.
            Err(Error::Indeterminate { server, source }) => {
                Err(Error::Unavailable { server, source })
            }
            Err(error) => Err(error),
        }
    }

    async fn intend(&self, wants_lease: bool, impatient: bool) -> Result<()> {
        let requests = self
            .slots
            .iter()
            .map(|slot| self.engine.intend(slot, &self.token, wants_lease));
        let requests = requests.map(|request| {
            if impatient {
                request.impatient()
            } else {
                request
            }
        });
        let sent = self.engine.send_each(requests.collect()).await;
        self.engine.forget(&self.slots);
        sent.inspect_err(|_| self.engine.counters.errors.add())
    }

    /// Runs the origin's write, keeping the intents of all `writings` alive meanwhile.
    pub(crate) async fn during<R>(
        writings: &[Self],
        write: impl Future<Output = Result<R, BoxError>>,
    ) -> Result<R> {
        let first = &writings[0];
        let timeout = writings
            .iter()
            .map(|writing| writing.engine.schema.timeout)
            .max()
            .unwrap_or_default();
        let renew = || join_all(writings.iter().map(|writing| writing.intend(false, true)));
        match renewing(contained(timeout, write), renew).await {
            Ok(written) => Ok(written),
            Err(source) => {
                renew().await;
                Err(first.engine.origin_error(first.slots.first(), source))
            }
        }
    }

    /// Ends a write that the origin committed. A slot that is given exactly one content keeps it,
    /// if this writer had it to itself throughout; every other slot, given or covered, is dropped.
    pub(crate) async fn finish(&self, written: &[(Slot, Content)]) -> Result<()> {
        let engine = &self.engine;
        let mut contents = BTreeMap::new();
        for (slot, content) in written {
            contents
                .entry(slot)
                .and_modify(|twice| *twice = None)
                .or_insert(Some(content));
        }
        for slot in &self.slots {
            contents.entry(slot).or_default();
        }
        let prepare = |slot, content| {
            engine
                .prepare(slot, content, &self.token)
                .inspect_err(|error| engine.tolerate(error))
                .ok()?
        };
        let entries: Vec<_> = contents
            .into_iter()
            .map(|(slot, content)| (slot, content.and_then(|content| prepare(slot, content))))
            .collect();
        let settled = engine.settle(Role::Writer, &self.token, &entries).await;
        engine.forget(entries.iter().map(|(slot, _)| *slot));
        match settled.inspect_err(|_| engine.counters.errors.add()) {
            Err(error) if !(engine.schema.write_when_down && error.is_outage()) => {
                Err(Error::Unconfirmed {
                    cache: engine.name().to_owned(),
                    key: engine.keys.label(entries[0].0),
                    source: Cause::new(error),
                })
            }
            _ => Ok(()),
        }
    }
}

impl Engine {
    pub(crate) async fn invalidate(&self, slots: &[Slot]) -> Result<()> {
        self.check_batch(slots.len())?;
        let entries: Vec<_> = slots.iter().map(|slot| (slot, None)).collect();
        let settled = self.settle(Role::Writer, &token::random(), &entries).await;
        self.forget(slots);
        settled.inspect_err(|_| self.counters.errors.add())
    }

    /// Removes the values and leases, and says how many keys held them. Intents and counters stay.
    pub(crate) async fn clear(&self) -> Result<usize> {
        let cleared = self.db.redis().scan(self.keys.pattern()).unlink_all().await;
        if let Some(near) = &self.near {
            near.forget_all();
        }
        cleared
    }

    /// Drops this process's copies, without waiting for the server to say so.
    fn forget<'a>(&self, slots: impl IntoIterator<Item = &'a Slot>) {
        if let Some(near) = &self.near {
            slots.into_iter().for_each(|slot| near.forget(slot));
        }
    }
}
