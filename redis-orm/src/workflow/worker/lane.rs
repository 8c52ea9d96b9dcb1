//! Lanes: the lists and sorted sets in which a partition's tasks wait.

use std::rc::Rc;

use tokio::time::Instant;

use crate::workflow::graph::FINGERPRINT_LEN;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::workflow) enum LaneKind {
    /// Tasks that may be killing their workers, and so run with no others.
    Alone,
    Delayed,
    Ready,
    Leases,
    /// Runs that expire. It belongs to no queue.
    Expiry,
}

impl LaneKind {
    pub(in crate::workflow) fn holds_tasks(self) -> bool {
        matches!(self, Self::Alone | Self::Delayed | Self::Ready)
    }
}

/// The parts of a lane's name.
pub(in crate::workflow) struct LaneName<'a> {
    pub(in crate::workflow) kind: LaneKind,
    pub(in crate::workflow) fingerprint: &'a str,
    /// Escaped.
    pub(in crate::workflow) queue: &'a str,
}

impl<'a> LaneName<'a> {
    pub(in crate::workflow) fn parse(name: &'a str) -> Option<Self> {
        let (letter, rest) = name.split_at_checked(1)?;
        let kind = match letter {
            "a" => LaneKind::Alone,
            "d" => LaneKind::Delayed,
            "r" => LaneKind::Ready,
            "h" => LaneKind::Leases,
            "x" => LaneKind::Expiry,
            _ => return None,
        };
        let (fingerprint, queue) = rest.split_at_checked(FINGERPRINT_LEN).unwrap_or_default();
        Some(Self {
            kind,
            fingerprint,
            queue,
        })
    }
}

/// A lane that was seen not to be empty.
#[derive(Clone)]
pub(super) struct Lane {
    pub(super) name: Rc<str>,
    pub(super) kind: LaneKind,
    pub(super) due: Instant,
    /// Its queue's priority, lowest first, if this worker serves it.
    pub(super) rank: Option<usize>,
    /// It was left with tasks in it, and has not just got its first.
    pub(super) backlog: bool,
}

impl Lane {
    /// Whether this worker could take tasks from it at `now`.
    pub(super) fn offers(&self, now: Instant) -> bool {
        self.rank.is_some() && self.kind.holds_tasks() && self.due <= now
    }
}
