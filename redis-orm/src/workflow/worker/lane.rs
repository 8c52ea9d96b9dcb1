//! A worker's view of a lane.

use std::rc::Rc;

use tokio::time::Instant;

use crate::workflow::store::{LaneKind, Position};

/// A lane that was seen not to be empty.
#[derive(Clone)]
pub(super) struct Lane {
    pub(super) name: Rc<str>,
    pub(super) kind: LaneKind,
    /// When its first entry is due.
    pub(super) due: Instant,
    /// Where that entry stands in the order of claims, if this worker serves the lane.
    pub(super) position: Option<Position>,
    /// A reply listed it with tasks due, so it may hold many. One that was only announced may hold just one.
    pub(super) backlog: bool,
}

impl Lane {
    pub(super) fn is_of_no_graph(&self) -> bool {
        self.name.len() == 1
    }

    /// Whether this worker could take tasks from it at `now`.
    pub(super) fn offers(&self, now: Instant) -> bool {
        self.position.is_some() && self.kind.holds_tasks() && self.due <= now
    }
}
