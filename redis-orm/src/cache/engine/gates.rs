//! Locks by name, each of which exists only while someone holds it or waits for it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

/// Each gate, and how many tickets there are for it.
type Table<S> = Mutex<HashMap<String, (watch::Sender<Gate<S>>, usize)>>;

#[derive(Default)]
struct Gate<S> {
    held: bool,
    /// How many holders have left.
    turns: u32,
    /// What the last of them to leave anything left.
    note: S,
}

#[derive(Default)]
pub(super) struct Gates<S>(Arc<Table<S>>);

impl<S: Default> Gates<S> {
    pub(super) fn ticket(&self, name: &str) -> Ticket<S> {
        let mut table = self.0.lock();
        let (gate, tickets) = table.entry(name.to_owned()).or_default();
        *tickets += 1;
        let first_turn = gate.borrow().turns;
        Ticket {
            table: self.0.clone(),
            name: name.to_owned(),
            gate: gate.clone(),
            first_turn,
            holds: false,
        }
    }
}

/// An interest in one gate. Once it has entered, it holds the gate until it is dropped.
pub(super) struct Ticket<S> {
    table: Arc<Table<S>>,
    name: String,
    gate: watch::Sender<Gate<S>>,
    first_turn: u32,
    holds: bool,
}

impl<S> Ticket<S> {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// Enters if the gate is free, and says whether this ticket holds it.
    pub(super) fn try_enter(&mut self) -> bool {
        self.gate.send_if_modified(|gate| {
            self.holds |= !std::mem::replace(&mut gate.held, true);
            false
        });
        self.holds
    }

    /// Waits until whoever holds the gate now has left.
    pub(super) async fn vacated(&self) {
        let mut changes = self.gate.subscribe();
        if changes.borrow_and_update().held {
            let _ = changes.changed().await;
        }
    }

    /// How many holders have left since this ticket was taken.
    pub(super) fn turns_seen(&self) -> u32 {
        self.gate.borrow().turns.wrapping_sub(self.first_turn)
    }

    pub(super) fn read_note<T>(&self, read: impl FnOnce(&S) -> T) -> T {
        read(&self.gate.borrow().note)
    }

    /// Leaves a note for those who wait, if this ticket holds the gate.
    pub(super) fn leave(self, note: S) {
        if self.holds {
            self.gate.send_if_modified(|gate| {
                gate.note = note;
                false
            });
        }
    }
}

impl<S> Drop for Ticket<S> {
    fn drop(&mut self) {
        if self.holds {
            self.gate.send_modify(|gate| {
                (gate.held, gate.turns) = (false, gate.turns.wrapping_add(1));
            });
        }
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
