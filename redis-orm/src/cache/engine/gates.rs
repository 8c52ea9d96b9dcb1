//! Locks by name, each of which exists only while someone holds it or waits for it.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

/// Each gate, and how many tickets there are for it.
type Table<S> = parking_lot::Mutex<HashMap<String, (Arc<Mutex<S>>, usize)>>;

#[derive(Default)]
pub(super) struct Gates<S>(Arc<Table<S>>);

impl<S: Default> Gates<S> {
    pub(super) fn ticket(&self, name: &str) -> Ticket<S> {
        let mut table = self.0.lock();
        let (gate, tickets) = table.entry(name.to_owned()).or_default();
        *tickets += 1;
        Ticket {
            table: self.0.clone(),
            name: name.to_owned(),
            gate: gate.clone(),
            held: None,
        }
    }
}

/// An interest in one gate. Once it has entered, it holds the gate until it is dropped.
pub(super) struct Ticket<S> {
    table: Arc<Table<S>>,
    name: String,
    gate: Arc<Mutex<S>>,
    held: Option<OwnedMutexGuard<S>>,
}

impl<S> Ticket<S> {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Enters if the gate is free, and says whether this ticket holds it.
    pub(super) fn try_enter(&mut self) -> bool {
        if self.held.is_none() {
            self.held = self.gate.clone().try_lock_owned().ok();
        }
        self.held.is_some()
    }

    /// Waits its turn, and gives the state that the gate keeps.
    pub(super) async fn enter(&mut self) -> &mut S {
        let held = match self.held.take() {
            Some(held) => held,
            None => self.gate.clone().lock_owned().await,
        };
        self.held.insert(held)
    }
}

impl<S> Drop for Ticket<S> {
    fn drop(&mut self) {
        let mut table = self.table.lock();
        if let Some((_, tickets)) = table.get_mut(&self.name) {
            *tickets -= 1;
            if *tickets == 0 {
                table.remove(&self.name);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gate_admits_one_and_goes_with_its_last_ticket() {
        let gates = Gates::<()>::default();
        let (mut first, mut second) = (gates.ticket("a"), gates.ticket("a"));
        assert!(first.try_enter() && !second.try_enter());
        drop(first);
        assert!(second.try_enter());
        drop(second);
        assert!(gates.0.lock().is_empty());
    }
}
