//! Turning misses into values.
//!
//! A reader asks for each entry's lease. With it, the reader loads and stores the value. Without
//! it, the reader waits for whoever has it. Where there is no lease to be had, because Redis is
//! down or a write is under way, it loads *unleased* and stores nothing; readers in this process
//! then share that load through a lock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::time::timeout;

use super::encoding::{as_if_stored, encode};
use super::holder::Holder;
use super::locks::Waiter;
use super::lookup::{self, Lookup};
use super::nesting::Enclosing;
use super::origin_call::{contained, renewing};
use super::state::{Engine, SharedLoad};
use crate::base::error::BoxError;
use crate::cache::schema::Content;
use crate::cache::store::acquire::{Acquire, Acquired, Unusable};
use crate::cache::store::address::Address;
use crate::cache::store::entry_call::{EntryCall, Role};
use crate::cache::store::renew::Renew;
use crate::{Error, Result};

/// How many loads or unusable values a reader sees come and go before it loads for itself. Without
/// a bound, an entry that is invalidated faster than it loads would starve its readers, and so would
/// a queue of readers who each take their turn just before they give up.
const MOST_RETRIES: u32 = 3;

/// The shortest and longest pause between questions about another process's lease.
const PAUSE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(50));

/// Asks the origin for the entries at these positions, and gives their contents in the same order.
pub(super) type Loader<'a> =
    dyn FnMut(Vec<usize>) -> BoxFuture<'a, Result<Vec<Content>, BoxError>> + Send + 'a;

/// An entry whose lease the reader is going to ask for.
#[derive(Default)]
struct Wanted {
    at: usize,
    unusable: Option<Unusable>,
    /// The token of the lease that the reader last waited for.
    holder: Option<String>,
    retries: u32,
}

/// An entry that is to be loaded without a lease.
struct Unleased {
    at: usize,
    /// `None` if the reader loads for itself alone, because a call around it may hold the lock.
    waiter: Option<Waiter<Option<SharedLoad>>>,
    since: Instant,
}

/// One call's way through its misses. Entries are known by their positions in `addresses`.
struct Misses<'a, 'l> {
    engine: &'a Arc<Engine>,
    addresses: &'a [Address],
    load: &'a mut Loader<'l>,
    began: Instant,
    enclosing: Enclosing,
    found: Vec<Content>,
    wanted: Vec<Wanted>,
    unleased: Vec<Unleased>,
}

/// The content of each entry, given what a lookup found there. The addresses are distinct.
pub(super) async fn resolve(
    engine: &Arc<Engine>,
    addresses: &[Address],
    lookups: Vec<Lookup>,
    load: &mut Loader<'_>,
) -> Result<Vec<Content>> {
    let mut misses = Misses {
        engine,
        addresses,
        load,
        began: Instant::now(),
        enclosing: Enclosing::current(),
        found: vec![Content::Absent; addresses.len()],
        wanted: Vec::new(),
        unleased: Vec::new(),
    };
    for (at, lookup) in lookups.into_iter().enumerate() {
        misses.sort(
            Wanted {
                at,
                ..Wanted::default()
            },
            lookup,
        );
    }
    misses.run().await?;
    Ok(misses.found)
}

impl Misses<'_, '_> {
    async fn run(&mut self) -> Result<()> {
        // Of the readers here that wait for one lease, the one with its lock asks Redis about it.
        let mut asking: Option<Waiter<()>> = None;
        loop {
            let (holder, leased) = self.acquire().await?;
            let unleased = self.take_turns()?;
            if leased.is_empty() && unleased.is_empty() {
                drop(holder);
            } else {
                asking = None;
                self.load_and_store(holder, leased, unleased).await?;
            }
            // The reader holds nothing while it waits, so it holds up nobody.
            if let Some(Unleased {
                waiter: Some(waiter),
                since,
                ..
            }) = self.unleased.first()
            {
                asking = None;
                let _ = timeout(
                    self.patience().saturating_sub(since.elapsed()),
                    waiter.unlocked(),
                )
                .await;
                continue;
            }
            let Some(wanted) = self.wanted.first() else {
                return Ok(());
            };
            let Some(token) = &wanted.holder else {
                continue;
            };
            let waiter = asking.take().filter(|waiter| waiter.name() == token);
            let mut waiter = waiter.unwrap_or_else(|| self.engine.shared.leases.join(token));
            if waiter.try_lock() {
                asking = Some(waiter);
                tokio::time::sleep((self.began.elapsed() / 4).clamp(PAUSE.0, PAUSE.1)).await;
            } else {
                let _ = timeout(self.engine.renewal(), waiter.unlocked()).await;
            }
        }
    }

    /// How long the reader waits for another's load. Inside a loader it is short, since two
    /// loaders, perhaps in two processes, may each be reading what the other loads.
    fn patience(&self) -> Duration {
        match self.enclosing.is_empty() {
            true => self
                .engine
                .schema
                .timeout
                .saturating_add(self.engine.shared.lease),
            false => self.engine.shared.lease,
        }
    }

    fn may_be_own(&self, at: usize) -> bool {
        self.enclosing
            .may_hold(&self.engine.shared.keys, &self.addresses[at])
    }

    /// Files an entry as found, as wanting a lease, or as to be loaded without one.
    fn sort(&mut self, wanted: Wanted, lookup: Lookup) {
        let at = wanted.at;
        match lookup {
            Lookup::Hit(content) => self.found[at] = content,
            Lookup::Miss(unusable)
                if wanted.retries <= MOST_RETRIES && self.began.elapsed() <= self.patience() =>
            {
                self.wanted.push(Wanted { unusable, ..wanted })
            }
            Lookup::Miss(_) | Lookup::Down => {
                let join = || self.engine.shared.unleased.join(self.addresses[at].id());
                let waiter = (!self.may_be_own(at)).then(join);
                self.unleased.push(Unleased {
                    at,
                    waiter,
                    since: Instant::now(),
                });
            }
        }
    }

    /// Asks for the lease of every entry that is still wanted. It gives the holder of those that
    /// were granted, and their positions.
    async fn acquire(&mut self) -> Result<(Holder, Vec<usize>)> {
        let (engine, addresses, terms) = (self.engine, self.addresses, self.engine.lease_terms());
        let asked = std::mem::take(&mut self.wanted);
        let asked_for = asked.iter().map(|wanted| addresses[wanted.at].clone());
        let mut holder = Holder::new(engine, Role::Reader, asked_for.collect());
        let requests = Vec::from_iter(asked.iter().map(|wanted| {
            let (entry, unusable) = (holder.call(&addresses[wanted.at]), wanted.unusable.as_ref());
            Acquire {
                entry,
                terms,
                unusable,
            }
            .request()
        }));
        let replies = engine.db.redis().send_all(requests).await;

        let (mut leased, mut granted) = (Vec::new(), Vec::with_capacity(asked.len()));
        for (mut wanted, reply) in asked.into_iter().zip(replies) {
            let reply = reply.and_then(Acquired::from_reply);
            granted.push(matches!(reply, Ok(Acquired::Granted)));
            let lookup = match reply {
                Ok(Acquired::Granted) => {
                    leased.push(wanted.at);
                    continue;
                }
                Ok(Acquired::Barred) => Lookup::Down,
                Ok(Acquired::Held(_)) if self.may_be_own(wanted.at) => Lookup::Down,
                Ok(Acquired::Held(token)) => {
                    wanted.retries += u32::from(wanted.holder.as_ref() != Some(&token));
                    wanted.holder = Some(token);
                    Lookup::Miss(wanted.unusable.take())
                }
                Ok(Acquired::Stored(bytes)) => {
                    (wanted.retries, wanted.holder) = (wanted.retries + 1, None);
                    lookup::again(engine, &addresses[wanted.at], bytes).await
                }
                Err(error) if error.is_outage() || matches!(error, Error::Full { .. }) => {
                    engine.tolerate(&error);
                    Lookup::Down
                }
                Err(error) => return Err(error),
            };
            self.sort(wanted, lookup);
        }
        let mut granted = granted.into_iter();
        holder.addresses.retain(|_| granted.next() == Some(true));
        Ok((holder, leased))
    }

    /// Takes what other readers have loaded of the unleased entries, and gives those that this
    /// reader must load now. The rest are being loaded.
    fn take_turns(&mut self) -> Result<Vec<Unleased>> {
        let mut turns = Vec::new();
        for mut entry in std::mem::take(&mut self.unleased) {
            let Some(waiter) = &mut entry.waiter else {
                turns.push(entry);
                continue;
            };
            let outcome = waiter.read_note(|last| {
                let load = last.as_ref().filter(|load| load.started > self.began)?;
                (load.outcome.is_ok() || load.handle == self.engine.id())
                    .then(|| load.outcome.clone())
            });
            if let Some(outcome) = outcome {
                self.found[entry.at] = outcome?;
            } else if waiter.try_lock()
                || waiter.unlocks_seen() > MOST_RETRIES
                || entry.since.elapsed() >= self.patience()
            {
                turns.push(entry);
            } else {
                self.unleased.push(entry);
            }
        }
        Ok(turns)
    }

    /// Makes one call to the origin, for the leased entries and the unleased, and stores the former.
    async fn load_and_store(
        &mut self,
        mut holder: Holder,
        leased: Vec<usize>,
        unleased: Vec<Unleased>,
    ) -> Result<()> {
        let (engine, lease_ms) = (self.engine, self.engine.lease_terms().lease_ms);
        let renew = || {
            holder.send_for_each(move |entry: EntryCall<'_>| Renew { entry, lease_ms }.request())
        };
        renewing(
            self.load_and_share(&leased, unleased),
            engine.renewal(),
            renew,
        )
        .await?;

        let encode = |&at: &usize| {
            encode(
                engine,
                &self.addresses[at],
                &mut self.found[at],
                holder.token(),
            )
        };
        let values = leased.iter().map(encode).collect::<Result<Vec<_>>>()?;
        if let Err(error) = holder.finish(&values).await {
            engine.tolerate(&error);
        }
        Ok(())
    }

    /// Calls the origin, and leaves what it gave for the readers that wait for the unleased entries.
    async fn load_and_share(&mut self, leased: &[usize], unleased: Vec<Unleased>) -> Result<()> {
        let (engine, addresses) = (self.engine, self.addresses);
        let positions = Vec::from_iter(
            leased
                .iter()
                .copied()
                .chain(unleased.iter().map(|entry| entry.at)),
        );
        let mut started = Instant::now();
        let call = async {
            let loading = Vec::from_iter(positions.iter().map(|&at| &addresses[at]));
            let inside =
                self.enclosing
                    .and_load(&engine.shared.keys, &loading, unleased.is_empty())?;
            let _permit = match unleased.iter().any(|entry| entry.waiter.is_some()) {
                true => timeout(self.patience(), engine.shared.unleased_permits.acquire())
                    .await
                    .ok(),
                false => None,
            };
            started = Instant::now();
            engine.shared.counters.loads.add();
            inside.around((self.load)(positions.clone())).await
        };
        let loaded = contained(engine.schema.timeout, call).await;
        let loaded =
            loaded.map_err(|source| engine.origin_error(Some(&addresses[positions[0]]), source));
        let loaded = loaded.map(|contents| {
            for (&at, content) in positions.iter().zip(contents) {
                self.found[at] = content;
            }
        });
        for Unleased { at, waiter, .. } in unleased {
            as_if_stored(engine, &mut self.found[at]);
            let outcome = loaded.clone().map(|()| self.found[at].clone());
            // A batch may have failed for another key, and another loader may have what this one lacks.
            let holds_for_others = match outcome {
                Err(_) => positions.len() == 1,
                Ok(Content::Absent) => !engine.schema.missing_ttl.is_zero(),
                Ok(_) => true,
            };
            if let Some(waiter) = waiter.filter(|_| holds_for_others) {
                let handle = engine.id();
                waiter.leave(Some(SharedLoad {
                    started,
                    outcome,
                    handle,
                }));
            }
        }
        loaded
    }
}
