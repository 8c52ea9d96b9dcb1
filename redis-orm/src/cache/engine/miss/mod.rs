//! Turning misses into values.
//!
//! A reader asks for each entry's lease. With it, the reader loads and stores the value. Without
//! it, the reader waits for whoever has it. Where there is no lease to be had, because Redis is
//! down or a write is under way, it loads *unleased* and stores nothing; readers in this process
//! then share that load through a lock.
//!
//! A lease on a value that is due or stale keeps that value, so other readers can still be given it.

mod load;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::time::timeout;

use super::holder::Holder;
use super::locks::Waiter;
use super::lookup::{self, Lookup};
use super::nesting::Enclosing;
use super::state::{Engine, SharedLoad};
use super::stats::Event;
use crate::base::error::BoxError;
use crate::cache::schema::Content;
use crate::cache::store::acquire::{Acquire, Acquired, Seen};
use crate::cache::store::address::Address;
use crate::cache::store::entry_call::Role;
use crate::{Error, Result};

/// How many loads or unusable values a reader sees come and go before it loads for itself. Without
/// a bound, an entry that is invalidated faster than it loads would starve its readers, and so would
/// a queue of readers who each take their turn just before they give up.
const MOST_RETRIES: u32 = 3;

/// The shortest and longest pause between questions about another process's lease.
const PAUSE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(50));

/// Asks the origin for the entries at these positions, and gives their contents in the same order.
pub(crate) type Loader<'a> = Box<dyn FnMut(Vec<usize>) -> Loading<'a> + Send + 'a>;
pub(crate) type Loading<'a> = BoxFuture<'a, Result<Vec<Content>, BoxError>>;

/// An entry whose lease the reader is going to ask for.
#[derive(Default)]
struct Wanted {
    at: usize,
    seen: Option<Seen>,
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
    /// Set while it loads under a lease.
    is_loading: &'a AtomicBool,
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
    is_loading: &AtomicBool,
) -> Result<Vec<Content>> {
    let mut misses = Misses::new(engine, addresses, load, is_loading);
    for (at, lookup) in lookups.into_iter().enumerate() {
        misses.route(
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

/// Loads again those of the `due` entries that no other reader is loading, and says whether it stored them.
pub(super) async fn reload(
    engine: &Arc<Engine>,
    addresses: &[Address],
    due: Vec<(usize, Seen)>,
    load: &mut Loader<'_>,
) -> bool {
    let is_loading = AtomicBool::new(false);
    let mut misses = Misses::new(engine, addresses, load, &is_loading);
    misses
        .wanted
        .extend(due.into_iter().map(|(at, seen)| Wanted {
            at,
            seen: Some(seen),
            ..Wanted::default()
        }));
    let reloaded = async {
        let (holder, leased) = misses.acquire().await?;
        if leased.is_empty() {
            return Ok(false);
        }
        misses.load_and_store(holder, leased, Vec::new()).await?;
        Ok(true)
    };
    reloaded.await.unwrap_or_else(|error: Error| {
        tracing::warn!(%error, "a refresh failed");
        false
    })
}

impl<'a, 'l> Misses<'a, 'l> {
    fn new(
        engine: &'a Arc<Engine>,
        addresses: &'a [Address],
        load: &'a mut Loader<'l>,
        is_loading: &'a AtomicBool,
    ) -> Self {
        Self {
            engine,
            addresses,
            load,
            is_loading,
            began: Instant::now(),
            enclosing: Enclosing::current(),
            found: vec![Content::Absent; addresses.len()],
            wanted: Vec::new(),
            unleased: Vec::new(),
        }
    }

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
                self.load_or_fall_back(holder, leased, unleased).await?;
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
            true => self.engine.patience(),
            false => self.engine.shared.lease,
        }
    }

    fn may_be_own(&self, at: usize) -> bool {
        self.enclosing
            .may_hold(&self.engine.shared.keys, &self.addresses[at])
    }

    /// Files an entry as found, as wanting a lease, or as to be loaded without one.
    fn route(&mut self, wanted: Wanted, lookup: Lookup) {
        let at = wanted.at;
        let may_wait = wanted.retries <= MOST_RETRIES && self.began.elapsed() <= self.patience();
        match lookup {
            Lookup::Hit(content) | Lookup::Due(content, _) => self.found[at] = content,
            Lookup::Miss(seen) if may_wait => self.wanted.push(Wanted { seen, ..wanted }),
            Lookup::Stale(_, seen) if may_wait => self.route(wanted, Lookup::Miss(Some(seen))),
            Lookup::Miss(_) | Lookup::Stale(..) | Lookup::Down => {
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
            let (entry, seen) = (holder.call(&addresses[wanted.at]), wanted.seen.as_ref());
            Acquire { entry, terms, seen }.request()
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
                // With no lease to be had, the entry is loaded as it is when Redis is down.
                Ok(Acquired::Barred) => Lookup::Down,
                Ok(Acquired::Held(_)) if self.may_be_own(wanted.at) => Lookup::Down,
                Ok(Acquired::Held(token)) => {
                    wanted.retries += u32::from(wanted.holder.as_ref() != Some(&token));
                    wanted.holder = Some(token);
                    Lookup::Miss(wanted.seen.take())
                }
                Ok(Acquired::Stored(bytes)) => {
                    (wanted.retries, wanted.holder) = (wanted.retries + 1, None);
                    lookup::again(engine, &addresses[wanted.at], Some(bytes)).await
                }
                Ok(Acquired::Failing) => {
                    (wanted.retries, wanted.holder) = (wanted.retries + 1, None);
                    match lookup::again(engine, &addresses[wanted.at], None).await {
                        Lookup::Stale(content, _) => {
                            engine.count(Event::Stale);
                            Lookup::Hit(content)
                        }
                        lookup => lookup,
                    }
                }
                Err(error) if error.is_outage() || matches!(error, Error::Full { .. }) => {
                    engine.tolerate(&error);
                    Lookup::Down
                }
                Err(error) => return Err(error),
            };
            self.route(wanted, lookup);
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
}
