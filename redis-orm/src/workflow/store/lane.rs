//! Lanes: the lists and sorted sets in which a partition's tasks wait.

use crate::base::lua::codes;
use crate::workflow::define::FINGERPRINT_LEN;

codes! {
    /// What a lane holds. Its code is the first letter of the lane's name.
    pub(crate) enum LaneKind {
        /// Tasks that may be killing their workers, and so run with no others.
        Alone as LANE_ALONE = "a",
        Delayed as LANE_DELAYED = "d",
        Ready as LANE_READY = "r",
        Leases as LANE_LEASES = "h",
        /// Runs that expire. It belongs to no graph or queue.
        Expiry as LANE_EXPIRY = "x",
    }
}

impl LaneKind {
    pub(crate) fn holds_tasks(self) -> bool {
        matches!(self, Self::Alone | Self::Delayed | Self::Ready)
    }
}

/// The parts of a lane's name.
pub(crate) struct LaneName<'a> {
    pub(crate) kind: LaneKind,
    pub(crate) fingerprint: &'a str,
    /// The queue's name, escaped.
    pub(crate) queue: &'a str,
}

impl<'a> LaneName<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let (letter, rest) = name.split_at_checked(1)?;
        let (fingerprint, queue) = rest.split_at_checked(FINGERPRINT_LEN).unwrap_or_default();
        Some(Self {
            kind: LaneKind::from_code(letter)?,
            fingerprint,
            queue,
        })
    }

    pub(crate) fn join(&self) -> String {
        [self.kind.code(), self.fingerprint, self.queue].concat()
    }
}

/// A lane that is not empty.
pub(crate) struct ListedLane {
    pub(crate) name: String,
    /// How long it is until its first entry is due.
    pub(crate) wait_ms: u64,
}

impl ListedLane {
    /// Reads what `list_lanes` gives in Lua.
    pub(super) fn all(listed: Vec<(String, u64)>) -> Vec<Self> {
        let lane = |(name, wait_ms)| Self { name, wait_ms };
        listed.into_iter().map(lane).collect()
    }
}
