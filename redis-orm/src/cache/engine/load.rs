//! Turning misses into values: under a lease, by waiting for another reader's, or directly.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use super::call::{contained, renewing};
use super::gates::Ticket;
use super::look::Unusable;
use super::scripts::{Claim, Role};
use super::{Content, Engine, LEASE, Look, RENEWAL, Slot};
use crate::base::error::BoxError;
use crate::base::token;
use crate::{Error, Result};

/// How many loads or unusable values a reader sees come and go before it loads for itself. Without
/// a bound, an entry that is invalidated faster than it loads would starve its readers, and so would
/// a queue of readers who each take their turn just before they give up.
const SETBACKS: u32 = 3;

/// The shortest and longest pause between looks at another process's lease.
const PAUSE: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(50));

tokio::task_local! {
    /// The cache whose loader is being polled, if that holds more than the lease of its one key. What
    /// the loader reads from that cache waits for nobody, since it might be waiting for itself.
    static HOLDING: Cow<'static, str>;
}

/// Asks the origin for the slots at these positions, and gives their contents in the same order.
pub(crate) type Loader<'a> =
    dyn FnMut(Vec<usize>) -> BoxFuture<'a, Result<Vec<Content>, BoxError>> + Send + 'a;

/// A load without a lease. Only a read that began before it may use what it gave.
pub(super) struct Round {
    started: Instant,
    outcome: Result<Content>,
}

/// The position of a slot that is to be loaded without a lease, and its place at that slot's gate.
type Direct = (usize, Ticket<Option<Round>>);

/// A slot that has no answer yet.
struct Wanted {
    at: usize,
    unusable: Option<Unusable>,
    /// The token of the lease that it last waited for.
    holder: Option<String>,
    setbacks: u32,
}

/// One call's way through its misses.
struct Reading<'a, 'l> {
    engine: &'a Arc<Engine>,
    slots: &'a [Slot],
    load: &'a mut Loader<'l>,
    began: Instant,
    /// See [`HOLDING`].
    is_nested: bool,
    found: Vec<Content>,
    wanted: Vec<Wanted>,
    direct: Vec<Direct>,
}

impl Engine {
    /// The content of each slot, given what a look found there. The slots are distinct.
    pub(crate) async fn resolve(
        self: &Arc<Self>,
        slots: &[Slot],
        looks: Vec<Look>,
        load: &mut Loader<'_>,
    ) -> Result<Vec<Content>> {
        let mut reading = Reading {
            engine: self,
            slots,
            load,
            began: Instant::now(),
            is_nested: HOLDING.try_with(|cache| cache == self.name()) == Ok(true),
            found: vec![Content::Absent; slots.len()],
            wanted: Vec::new(),
            direct: Vec::new(),
        };
        for (at, look) in looks.into_iter().enumerate() {
            reading.note(
                Wanted {
                    at,
                    unusable: None,
                    holder: None,
                    setbacks: 0,
                },
                look,
            );
        }
        reading.run().await?;
        Ok(reading.found)
    }
}

impl Reading<'_, '_> {
    async fn run(&mut self) -> Result<()> {
        // Of the callers here that wait for one lease, one asks Redis about it and the rest queue.
        let mut watch: Option<Ticket<()>> = None;
        loop {
            let leases = self.claim().await?;
            let turns = self.take_turns()?;
            if !leases.slots.is_empty() || !turns.is_empty() {
                watch = None;
                self.fill(leases, turns).await?;
            } else {
                drop(leases);
            }
            // It holds nothing while it waits, so it holds up nobody.
            if let Some((_, ticket)) = self.direct.first() {
                watch = None;
                ticket.vacated().await;
                continue;
            }
            let Some(wanted) = self.wanted.first() else {
                return Ok(());
            };
            let Some(holder) = &wanted.holder else {
                continue;
            };
            let mut ticket = watch
                .take()
                .filter(|ticket| ticket.name() == holder)
                .unwrap_or_else(|| self.engine.leases.ticket(holder));
            if ticket.try_enter() {
                watch = Some(ticket);
                tokio::time::sleep((self.began.elapsed() / 4).clamp(PAUSE.0, PAUSE.1)).await;
            } else {
                let _ = tokio::time::timeout(RENEWAL, ticket.vacated()).await;
            }
        }
    }

    fn note(&mut self, wanted: Wanted, look: Look) {
        let waited_out = self.began.elapsed() > self.engine.schema.timeout + LEASE;
        match look {
            Look::Hit(content) => self.found[wanted.at] = content,
            Look::Miss(unusable) if wanted.setbacks <= SETBACKS && !waited_out => {
                self.wanted.push(Wanted { unusable, ..wanted })
            }
            Look::Miss(_) | Look::Down => {
                let ticket = self.engine.direct.ticket(self.slots[wanted.at].id());
                self.direct.push((wanted.at, ticket));
            }
        }
    }

    /// Asks for the lease of every slot that is still wanted.
    async fn claim(&mut self) -> Result<Leases> {
        let (engine, slots) = (self.engine, self.slots);
        let asked = std::mem::take(&mut self.wanted);
        let mut leases = Leases::new(
            engine,
            asked
                .iter()
                .map(|wanted| (wanted.at, slots[wanted.at].clone()))
                .collect(),
        );
        let requests: Vec<_> = asked
            .iter()
            .map(|wanted| engine.claim(&slots[wanted.at], leases.token(), wanted.unusable.as_ref()))
            .collect();
        let mut granted = Vec::with_capacity(asked.len());
        for (mut wanted, reply) in asked
            .into_iter()
            .zip(engine.db.redis().send_all(requests).await)
        {
            let (claim, slot) = (reply.and_then(Claim::from_reply), &slots[wanted.at]);
            granted.push(matches!(claim, Ok(Claim::Granted)));
            let look = match claim {
                Ok(Claim::Granted) => continue,
                Ok(Claim::Barred) => Look::Down,
                Ok(Claim::Held(_)) if self.is_nested => Look::Down,
                Ok(Claim::Held(holder)) => {
                    wanted.setbacks += u32::from(wanted.holder.as_ref() != Some(&holder));
                    wanted.holder = Some(holder);
                    Look::Miss(wanted.unusable.take())
                }
                Ok(Claim::Stored(bytes)) => {
                    (wanted.setbacks, wanted.holder) = (wanted.setbacks + 1, None);
                    if slot.is_list() {
                        engine.look_at_list(slot).await
                    } else {
                        engine.judge_bytes(slot, bytes)
                    }
                }
                Err(error) if error.is_outage() || matches!(error, Error::Full { .. }) => {
                    engine.tolerate(&error);
                    Look::Down
                }
                Err(error) => return Err(error),
            };
            self.note(wanted, look);
        }
        let mut granted = granted.into_iter();
        leases.slots.retain(|_| granted.next() == Some(true));
        Ok(leases)
    }

    /// Makes one call to the origin, for the leased slots and the direct ones, and stores the former.
    async fn fill(&mut self, mut leases: Leases, turns: Vec<Direct>) -> Result<()> {
        let engine = self.engine;
        let leased = leases.slots.iter().map(|(at, _)| *at).collect();
        let extend = || {
            engine.send_each(
                leases
                    .slots
                    .iter()
                    .map(|(_, slot)| engine.extend(slot, leases.token()))
                    .collect(),
            )
        };
        renewing(self.ask_origin(leased, turns), extend).await?;
        let mut entries = Vec::with_capacity(leases.slots.len());
        for (at, slot) in &leases.slots {
            entries.push((
                slot,
                engine.prepare(slot, &self.found[*at], leases.token())?,
            ));
        }
        if let Err(error) = engine.settle(Role::Reader, leases.token(), &entries).await {
            engine.tolerate(&error);
        } else {
            leases.slots.clear();
        }
        Ok(())
    }

    async fn ask_origin(&mut self, mut positions: Vec<usize>, turns: Vec<Direct>) -> Result<()> {
        let engine = self.engine;
        positions.extend(turns.iter().map(|(at, _)| *at));
        let (first, is_batch) = (positions[0], positions.len() > 1);
        let mut started = Instant::now();
        let call = async {
            let _permit = if turns.is_empty() || self.is_nested {
                None
            } else {
                Some(engine.direct_permits.acquire().await?)
            };
            started = Instant::now();
            engine.counters.loads.add();
            let load = (self.load)(positions.clone());
            if is_batch || !turns.is_empty() {
                HOLDING.scope(engine.schema.name.clone(), load).await
            } else {
                load.await
            }
        };
        let loaded = contained(engine.schema.timeout, call).await;
        let loaded = loaded
            .map_err(|source| engine.origin_error(Some(&self.slots[first]), source))
            .map(|contents| {
                for (at, content) in positions.into_iter().zip(contents) {
                    self.found[at] = content;
                }
            });
        for (at, ticket) in turns {
            let outcome = loaded.clone().map(|()| self.found[at].clone());
            // A batch may have failed for another key, and another loader may have what this one lacks.
            let speaks_for_others = match outcome {
                Err(_) => !is_batch,
                Ok(Content::Absent) => !engine.schema.missing_ttl.is_zero(),
                Ok(_) => true,
            };
            if speaks_for_others {
                ticket.leave(Some(Round { started, outcome }));
            }
        }
        loaded
    }

    /// Takes what others have loaded of the direct slots, and gives those that this call must load
    /// now. The rest are being loaded.
    fn take_turns(&mut self) -> Result<Vec<Direct>> {
        let mut turns = Vec::new();
        for (at, mut ticket) in std::mem::take(&mut self.direct) {
            let outcome = ticket.read_note(|last| {
                let usable = last.as_ref().filter(|round| round.started > self.began);
                usable.map(|round| round.outcome.clone())
            });
            if let Some(outcome) = outcome {
                self.found[at] = outcome?;
            } else if ticket.try_enter() || self.is_nested || ticket.turns_seen() > SETBACKS {
                turns.push((at, ticket));
            } else {
                self.direct.push((at, ticket));
            }
        }
        Ok(turns)
    }
}

/// The leases that a reader holds, or may hold. It gives them back if it fails or is cancelled.
struct Leases {
    engine: Arc<Engine>,
    slots: Vec<(usize, Slot)>,
    /// Named by the token, and held so that readers here wait for it without asking Redis.
    gate: Option<Ticket<()>>,
}

impl Leases {
    fn new(engine: &Arc<Engine>, slots: Vec<(usize, Slot)>) -> Self {
        let mut gate = engine.leases.ticket(&token::random());
        gate.try_enter();
        Self {
            engine: engine.clone(),
            slots,
            gate: Some(gate),
        }
    }

    fn token(&self) -> &str {
        self.gate.as_ref().map_or("", Ticket::name)
    }
}

impl Drop for Leases {
    fn drop(&mut self) {
        if !self.slots.is_empty()
            && let (Some(gate), Ok(runtime)) =
                (self.gate.take(), tokio::runtime::Handle::try_current())
        {
            let (engine, slots) = (self.engine.clone(), std::mem::take(&mut self.slots));
            runtime.spawn(async move {
                let entries: Vec<_> = slots.iter().map(|(_, slot)| (slot, None)).collect();
                let _ = engine.settle(Role::Reader, gate.name(), &entries).await;
            });
        }
    }
}
