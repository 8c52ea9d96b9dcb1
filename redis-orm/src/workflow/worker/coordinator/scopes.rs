//! Serving nested scopes.
//!
//! Each partition lists the nested scopes that have work, in the order of their turns. The worker asks it for a
//! few, sends each one dispatch, and forgets a scope once it has no task of it. So it keeps nothing for the others.

use std::time::Duration;

use tokio::time::Instant;

use super::{Coordinator, Stores};
use crate::workflow::store::ListedLane;
use crate::workflow::worker::call::Call;
use crate::workflow::worker::claim::Source;
use crate::workflow::worker::partition::{Partition, Standing};
use crate::workflow::worker::planner::first_entry;

/// How long after a visit that found nothing to do the partition is visited again.
const VISIT_PAUSE: Duration = Duration::from_millis(20);

impl Coordinator {
    /// Forgets the scopes that are done with, and asks for more where all have had their turns.
    pub(super) fn visit_scopes(&mut self, takes_suspect: bool, now: Instant) {
        let mut waiting_ranks = [usize::MAX; 1 << u8::BITS];
        for partition in self
            .partitions
            .iter_mut()
            .filter(|partition| matches!(partition.standing, Standing::Turn(_)))
        {
            let waiting_rank = &mut waiting_ranks[usize::from(partition.number)];
            match first_entry(partition, takes_suspect, now) {
                Some(first) => *waiting_rank = first.rank().min(*waiting_rank),
                None => partition.standing = Standing::Served,
            }
        }
        for done in self
            .partitions
            .extract_if(.., |partition| partition.is_done(now))
        {
            if let Some(stores) = self.stores.remove(&done.id) {
                self.nested.remove(stores.calls.path());
            }
        }
        for index in (0..self.partitions.len())
            .filter(|_| self.closing.is_none())
            .collect::<Vec<_>>()
        {
            let partition = &self.partitions[index];
            let lanes = partition.lanes_to_visit(now, waiting_ranks[usize::from(partition.number)]);
            if !lanes.is_empty() {
                self.send(index, Call::Visit(lanes), now);
            }
        }
    }

    /// Takes in the scopes that a visit to the partition with this id found. One for upkeep alone gives no turns.
    pub(super) fn admit_scopes(
        &mut self,
        id: u64,
        scopes: Vec<(String, Vec<ListedLane>)>,
        gives_turns: bool,
        now: Instant,
    ) {
        let (caller, visited) = (self.caller.clone(), self.partition(id));
        let (number, take_over_from) = (visited.number, visited.take_over_from);
        let takes_suspect = self
            .running
            .suspect_until()
            .is_none_or(|until| until <= now);
        let mut has_work = false;
        for (path, lanes) in scopes {
            let id = match self.nested.get(&path) {
                Some(&id) => id,
                None => self.add_scope(path, number, take_over_from, now),
            };
            let (turn, partition) = (self.planner.next_turn(), self.partition(id));
            if gives_turns && partition.standing == Standing::Served {
                partition.standing = Standing::Turn(turn);
            }
            for lane in caller.lanes(&lanes, now) {
                partition.announce(lane);
            }
            has_work |= first_entry(partition, takes_suspect, now).is_some();
        }
        let visited = self.partition(id);
        if !has_work && !visited.lanes_to_visit(now, usize::MAX).is_empty() {
            visited.visit_at = now + VISIT_PAUSE;
        }
    }

    fn add_scope(
        &mut self,
        path: String,
        number: u8,
        take_over_from: Instant,
        now: Instant,
    ) -> u64 {
        let (id, settings) = (self.next_id, &self.caller.settings);
        self.next_id += 1;
        let mut partition = Partition::new(id, number, now, take_over_from);
        (partition.standing, partition.was_listed) = (Standing::Served, true);
        (partition.renew_at, partition.sweep_at) = (
            now + settings.renewal_interval(),
            now + settings.sweep_interval(),
        );
        self.partitions.push(partition);
        let source = Source {
            store: self.jobs_store.nested(&path),
            partition: id,
        };
        self.stores.insert(
            id,
            Stores {
                calls: self.caller.store.nested(&path),
                source,
            },
        );
        self.nested.insert(path, id);
        id
    }
}
