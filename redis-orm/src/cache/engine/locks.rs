//! Locks by name, each of which exists only while someone holds it or waits for it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

/// Each lock, and how many waiters it has.
type Table<S> = Mutex<HashMap<String, (watch::Sender<Lock<S>>, usize)>>;

#[derive(Default)]
struct Lock<S> {
    held: bool,
    /// How often it has been unlocked.
    unlocks: u32,
    /// The latest note that a holder left for those who wait.
    note: S,
}

#[derive(Default)]
pub(super) struct Locks<S>(Arc<Table<S>>);

impl<S: Default> Locks<S> {
    pub(super) fn join(&self, name: &str) -> Waiter<S> {
        let mut table = self.0.lock();
        let (lock, waiters) = table.entry(name.to_owned()).or_default();
        *waiters += 1;
        let unlocks_at_join = lock.borrow().unlocks;
        Waiter {
            table: self.0.clone(),
            name: name.to_owned(),
            lock: lock.clone(),
            unlocks_at_join,
            holds: false,
        }
    }
}

/// A caller that wants one lock. Once it has taken the lock, it holds it until it is dropped.
pub(super) struct Waiter<S> {
    table: Arc<Table<S>>,
    name: String,
    lock: watch::Sender<Lock<S>>,
    unlocks_at_join: u32,
    holds: bool,
}

impl<S> Waiter<S> {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Takes the lock if it is free, and says whether this waiter holds it.
    pub(super) fn try_lock(&mut self) -> bool {
        self.lock.send_if_modified(|lock| {
            self.holds |= !std::mem::replace(&mut lock.held, true);
            false
        });
        self.holds
    }

    /// Waits until whoever holds the lock now has given it up.
    pub(super) async fn unlocked(&self) {
        let mut changes = self.lock.subscribe();
        if changes.borrow_and_update().held {
            let _ = changes.changed().await;
        }
    }

    /// How often the lock has been given up since this waiter joined.
    pub(super) fn unlocks_seen(&self) -> u32 {
        self.lock
            .borrow()
            .unlocks
            .wrapping_sub(self.unlocks_at_join)
    }

    pub(super) fn read_note<T>(&self, read: impl FnOnce(&S) -> T) -> T {
        read(&self.lock.borrow().note)
    }

    /// Leaves a note for those who wait, if this waiter holds the lock.
    pub(super) fn leave(self, note: S) {
        if self.holds {
            self.lock.send_if_modified(|lock| {
                lock.note = note;
                false
            });
        }
    }
}

impl<S> Drop for Waiter<S> {
    fn drop(&mut self) {
        if self.holds {
            self.lock.send_modify(|lock| {
                (lock.held, lock.unlocks) = (false, lock.unlocks.wrapping_add(1));
            });
        }
        let mut table = self.table.lock();
        if let Some((_, waiters)) = table.get_mut(&self.name) {
            *waiters -= 1;
            if *waiters == 0 {
                table.remove(&self.name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_has_one_holder_and_goes_with_its_last_waiter() {
        let locks = Locks::<()>::default();
        let (mut first, mut second) = (locks.join("a"), locks.join("a"));
        assert!(first.try_lock() && !second.try_lock());
        drop(first);
        assert!(second.try_lock());
        drop(second);
        assert!(locks.0.lock().is_empty());
    }
}
