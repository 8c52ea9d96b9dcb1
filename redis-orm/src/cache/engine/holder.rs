//! Ending a call's leases and intents, even if the call is dropped.

use std::sync::Arc;

use super::locks::Waiter;
use super::state::Engine;
use crate::base::millis::millis;
use crate::base::token;
use crate::cache::store::address::Address;
use crate::cache::store::entry_call::{EntryCall, Role};
use crate::cache::store::format::Encoded;
use crate::cache::store::publish::Publish;
use crate::cache::store::release::Release;
use crate::cache::store::stage::{self, Stage, Staged};
use crate::conn::Request;
use crate::{Error, Result};

/// A call that has, or may have, leases or intents on some entries, under one token.
///
/// If it is dropped before it has finished, a task releases them. For a writer that also drops the
/// entries, so an invalidation is made even if its caller does not wait for it.
pub(super) struct Holder {
    pub(super) engine: Arc<Engine>,
    pub(super) addresses: Vec<Address>,
    pub(super) releases_on_drop: bool,
    role: Role,
    token: String,
    /// If set, a value that a lease kept outlasts the call, and nobody loads it again for this long.
    pause_ms: Option<u64>,
    /// A reader's lock on its token, so that other readers here wait for it without asking Redis.
    lock: Option<Waiter<()>>,
}

impl Holder {
    pub(super) fn new(engine: &Arc<Engine>, role: Role, addresses: Vec<Address>) -> Self {
        let token = token::random();
        let lock = (role == Role::Reader).then(|| {
            let mut waiter = engine.shared.leases.join(&token);
            waiter.try_lock();
            waiter
        });
        Self {
            engine: engine.clone(),
            addresses,
            releases_on_drop: true,
            role,
            token,
            pause_ms: None,
            lock,
        }
    }

    pub(super) fn token(&self) -> &str {
        &self.token
    }

    pub(super) fn call<'a>(&'a self, address: &'a Address) -> EntryCall<'a> {
        EntryCall {
            redis: self.engine.db.redis(),
            address,
            token: &self.token,
        }
    }

    /// Sends a request for each entry, and gives the first error.
    pub(super) async fn send_for_each(
        &self,
        request: impl Fn(EntryCall<'_>) -> Request,
    ) -> Result<()> {
        let requests = self
            .addresses
            .iter()
            .map(|address| request(self.call(address)));
        self.send_all(requests.collect()).await
    }

    /// Ends the work on each entry. One that has a value at its position in `values` keeps it, if
    /// the lease is still the caller's. The others are dropped.
    pub(super) async fn finish(&mut self, values: &[Option<Encoded>]) -> Result<()> {
        let finished = self.publish_or_release(values).await;
        self.releases_on_drop &= finished.is_err();
        if self.role == Role::Writer {
            self.forget_copies();
        }
        finished
    }

    /// Ends a load that failed. The values that its leases kept stay, and the origin gets a rest.
    pub(super) async fn give_up(&mut self) {
        self.pause_ms = Some(millis(self.engine.renewal()));
        if let Err(error) = self.finish(&[]).await {
            self.engine.tolerate(&error);
        }
    }

    /// Drops this process's copies of the entries, without waiting for the server to say so.
    pub(super) fn forget_copies(&self) {
        let keys = self.addresses.iter().map(Address::key);
        self.engine.shared.tracking.forget(keys);
    }

    async fn publish_or_release(&self, values: &[Option<Encoded>]) -> Result<()> {
        let (engine, redis) = (&self.engine, self.engine.db.redis());
        let mut requests = Vec::with_capacity(self.addresses.len() + 1);
        for (at, address) in self.addresses.iter().enumerate() {
            requests.push(match values.get(at) {
                Some(Some(value)) => self.publish(address, value).await?,
                _ => self.release(address),
            });
        }
        if values.iter().any(Option::is_some)
            && let Some(time) = engine.listing_due()
        {
            let directory = &engine.shared.keys.directory;
            requests.push(directory.keep(redis, engine.name(), Some(time)).impatient());
        }
        let (mut outcome, mut refused) = (Ok(()), Vec::new());
        for (at, reply) in redis.send_all(requests).await.into_iter().enumerate() {
            match (reply, self.addresses.get(at)) {
                (Ok(_), _) => {}
                (Err(_), None) => engine.listing_failed(),
                (Err(Error::Full { .. }), Some(address)) => refused.push(self.release(address)),
                (Err(error), Some(_)) => outcome = Err(error),
            }
        }
        outcome.and(self.send_all(refused).await)
    }

    /// Stages what one script cannot take of a long list, and gives the request that ends the work.
    async fn publish(&self, address: &Address, value: &Encoded) -> Result<Request> {
        let (entry, ttl_ms, mut rest) = (self.call(address), value.ttl_ms, &value.elements[..]);
        loop {
            let elements;
            (elements, rest) = rest.split_at(stage::fitting(rest));
            if rest.is_empty() {
                let publish = Publish {
                    entry,
                    role: self.role,
                    value,
                    elements,
                };
                return Ok(self.impatient_if_reader(publish.request()));
            }
            let lease_ms = self.engine.lease_terms().lease_ms;
            let stage = Stage {
                entry,
                lease_ms,
                ttl_ms,
                elements,
            };
            match stage.send().await {
                Ok(Staged::Stored) => {}
                Ok(Staged::LeaseLost) | Err(Error::Full { .. }) => return Ok(self.release(address)),
                Err(error) => return Err(error),
            }
        }
    }

    fn release(&self, address: &Address) -> Request {
        let release = Release {
            entry: self.call(address),
            role: self.role,
            pause_ms: self.pause_ms,
        };
        self.impatient_if_reader(release.request())
    }

    /// A reader has its answer already, and so does not wait for a server that is down.
    fn impatient_if_reader(&self, request: Request) -> Request {
        match self.role {
            Role::Reader => request.impatient(),
            Role::Writer => request,
        }
    }

    async fn send_all(&self, requests: Vec<Request>) -> Result<()> {
        let replies = self.engine.db.redis().send_all(requests).await;
        replies.into_iter().try_for_each(|reply| reply.map(drop))
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        if self.releases_on_drop
            && !self.addresses.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let mut heir = Self {
                engine: self.engine.clone(),
                addresses: std::mem::take(&mut self.addresses),
                releases_on_drop: false,
                role: self.role,
                token: std::mem::take(&mut self.token),
                pause_ms: self.pause_ms.or(Some(0)),
                lock: self.lock.take(),
            };
            runtime.spawn(async move { heir.finish(&[]).await });
        }
    }
}
