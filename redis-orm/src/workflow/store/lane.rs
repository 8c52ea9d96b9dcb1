//! Lanes: the lists and sorted sets in which a partition's tasks wait.

use crate::base::lua::codes;
use crate::workflow::define::FINGERPRINT_LEN;

codes! {
    /// What a lane holds. Its code is the first letter of the lane's name.
    pub(crate) enum LaneKind {
        /// Tasks that may be killing their workers, of which a worker runs one at a time.
        Suspects as LANE_SUSPECTS = "a",
        Delayed as LANE_DELAYED = "d",
        Ready as LANE_READY = "r",
        Leases as LANE_LEASES = "h",
        /// Tasks that wait for a limit.
        Parked as LANE_PARKED = "w",
        /// Waits for signals, by when they time out.
        TimeOuts as LANE_TIME_OUTS = "o",
        /// The limits for which tasks are parked. It belongs to no graph or queue.
        Watches as LANE_WATCHES = "g",
        /// Schedules, by their next ticks. It belongs to no graph or queue.
        Schedules as LANE_SCHEDULES = "s",
        /// Runs that expire, and those whose children are to be stopped or deleted. It belongs to no graph or queue.
        Expiry as LANE_EXPIRY = "x",
        /// The nested scopes' lanes of tasks, in the order of their turns, or with no graph their watches and schedules.
        ScopeTasks as LANE_SCOPE_TASKS = "t",
        /// The nested scopes' lanes of leases, or with no graph their lanes of runs that expire.
        ScopeUpkeep as LANE_SCOPE_UPKEEP = "u",
    }
}

impl LaneKind {
    pub(crate) fn holds_tasks(self) -> bool {
        matches!(self, Self::Suspects | Self::Delayed | Self::Ready)
    }

    pub(crate) fn holds_scopes(self) -> bool {
        matches!(self, Self::ScopeTasks | Self::ScopeUpkeep)
    }
}

/// A priority as it ends a lane's name and a run's header.
pub(super) fn priority_suffix(priority: i8) -> String {
    if priority == 0 {
        String::new()
    } else {
        format!(":{priority}")
    }
}

pub(super) fn read_priority(suffix: &str) -> Option<i8> {
    if suffix.is_empty() {
        Some(0)
    } else {
        suffix.strip_prefix(':')?.parse().ok()
    }
}

/// The parts of a lane's name.
#[derive(Clone, Copy)]
pub(crate) struct LaneName<'a> {
    pub(crate) kind: LaneKind,
    /// It is empty if the lane belongs to no graph.
    pub(crate) fingerprint: &'a str,
    /// The queue's name, escaped.
    pub(crate) queue: &'a str,
    pub(crate) priority: i8,
}

impl<'a> LaneName<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let (letter, rest) = name.split_at_checked(1)?;
        let (fingerprint, rest) = rest.split_at_checked(FINGERPRINT_LEN).unwrap_or_default();
        let (queue, suffix) = rest.split_at(rest.find(':').unwrap_or(rest.len()));
        Some(Self {
            kind: LaneKind::from_code(letter)?,
            fingerprint,
            queue,
            priority: read_priority(suffix)?,
        })
    }

    pub(crate) fn join(&self) -> String {
        [
            self.kind.code(),
            self.fingerprint,
            self.queue,
            &priority_suffix(self.priority),
        ]
        .concat()
    }
}

/// Where an entry stands in the order of claims. The least goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    /// Made of the rank of its queue in the worker, and then its priority.
    pub(crate) grade: u32,
    /// When it became ready, in microseconds by the server's clock.
    pub(crate) time: u64,
}

impl Position {
    pub(crate) const LAST: Self = Self {
        grade: u32::MAX,
        time: u64::MAX,
    };

    pub(crate) fn new(rank: usize, priority: i8, time: u64) -> Self {
        let grade = (rank as u32) << 8 | u32::from(i8::MAX.abs_diff(priority));
        Self { grade, time }
    }

    pub(crate) fn rank(self) -> usize {
        (self.grade >> 8) as usize
    }
}

/// What `list_lanes` gives in Lua.
pub(super) type Listing = Vec<(String, u64, u64)>;

/// A lane that is not empty.
pub(crate) struct ListedLane {
    pub(crate) name: String,
    /// How long it is until its first entry is due.
    pub(crate) wait_ms: u64,
    /// The time of that entry, in microseconds by the server's clock.
    pub(crate) time: u64,
}

impl ListedLane {
    pub(super) fn all(listed: Listing) -> Vec<Self> {
        let lane = |(name, wait_ms, time)| Self {
            name,
            wait_ms,
            time,
        };
        listed.into_iter().map(lane).collect()
    }
}
