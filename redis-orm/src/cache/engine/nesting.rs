//! Reads that are made from inside a loader or a writer.
//!
//! Such a read must not wait for a lease, a lock or a permit that a call around it holds. Each
//! call to an origin therefore leaves a note in its task, for as long as it is being polled.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use crate::base::error::BoxError;
use crate::cache::store::address::{Address, Keys};
use crate::common::near::without_copies;

/// How many times one load may be nested in itself, each time with a loader that might end it.
const MOST_REPEATS: usize = 3;

tokio::task_local! {
    static ENCLOSING: Enclosing;
}

/// A call to an origin. Its cache and its entries are known by their hashes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Call {
    cache: u64,
    /// What it loads, or `None` for a write.
    entries: Option<u64>,
    /// Whether it holds more than the lease of one entry.
    holds_more: bool,
}

/// The calls to origins that the current code runs inside, outermost first.
#[derive(Clone, Default)]
pub(super) struct Enclosing(Vec<Call>);

impl Enclosing {
    pub(super) fn current() -> Self {
        ENCLOSING.try_get().unwrap_or_default()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether one of the calls may hold something that a read of `address` would wait for.
    pub(super) fn may_hold(&self, keys: &Keys, address: &Address) -> bool {
        self.0.iter().any(|call| match call.holds_more {
            true => call.cache == hash(keys.id()),
            false => call.entries == Some(hash([address].as_slice())),
        })
    }

    /// These calls and a load of `addresses`, or an error if that load keeps calling itself.
    pub(super) fn and_load(
        &self,
        keys: &Keys,
        addresses: &[&Address],
        all_leased: bool,
    ) -> Result<Self, BoxError> {
        let entries = Some(hash(addresses));
        if self.0.iter().filter(|call| call.entries == entries).count() > MOST_REPEATS {
            return Err("it reads its own key through the cache, again and again; \
                        read the system of record there instead"
                .into());
        }
        let holds_more = addresses.len() > 1 || !all_leased;
        Ok(self.clone().and(Call {
            cache: hash(keys.id()),
            entries,
            holds_more,
        }))
    }

    /// These calls and a write. What a writer reads may not be committed, and a reader that it
    /// waited for might be waiting for its transaction.
    pub(super) fn and_write(self, keys: &Keys) -> Self {
        self.and(Call {
            cache: hash(keys.id()),
            entries: None,
            holds_more: true,
        })
    }

    fn and(mut self, call: Call) -> Self {
        self.0.push(call);
        self
    }

    /// Runs `future` inside these calls.
    pub(super) fn around<F: Future>(self, future: F) -> impl Future<Output = F::Output> {
        ENCLOSING.scope(self, without_copies(future))
    }
}

fn hash(value: &(impl Hash + ?Sized)) -> u64 {
    FixedState::default().hash_one(value)
}
