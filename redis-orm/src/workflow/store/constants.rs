//! The constants that Rust and the scripts share, and the way that a script gets them.

use super::lane::LaneKind;
use super::packed::{LAYOUTS, STATUSES, TaskState};
use super::verdict::VerdictCode;
use crate::base::lua::{Constant, codes};
use crate::base::token;
use crate::conn::Script;
use crate::workflow::define::FINGERPRINT_LEN;
use crate::workflow::types::{RunId, limits};

/// What a script publishes when workers should check that their jobs are still wanted.
pub(super) const WAKE_CHECK: &str = "check";

/// What a script publishes when workers should list a partition's lanes again.
pub(super) const WAKE_LOOK: &str = "look";

/// What a script publishes, before a lane's name, when it has emptied the lane.
pub(super) const WAKE_EMPTY: &str = "empty";

codes! {
    /// What `control.lua` is to do.
    pub(super) enum ControlCode {
        Stop as CONTROL_STOP = "stop",
        Delete as CONTROL_DELETE = "delete",
        Expire as CONTROL_EXPIRE = "expire",
    }
}

codes! {
    /// What `progress.lua` is to do.
    pub(super) enum ProgressCode {
        Total as PROGRESS_TOTAL = "total",
        Checkpoint as PROGRESS_CHECKPOINT = "checkpoint",
        Step as PROGRESS_STEP = "step",
        Outage as PROGRESS_OUTAGE = "outage",
    }
}

codes! {
    /// What `items.lua` is to read a page of.
    pub(crate) enum PageOf {
        Items as PAGE_ITEMS = "all",
        FailedItems as PAGE_FAILED_ITEMS = "failed",
        /// The items without their values.
        Outputs as PAGE_OUTPUTS = "outputs",
        Occurrences as PAGE_OCCURRENCES = "occurrences",
    }
}

codes! {
    /// What `unpark.lua` found of a task.
    pub(super) enum CalledCode {
        Queued as CALLED_QUEUED = "queued",
        Running as CALLED_RUNNING = "running",
        /// It has ended, or cannot be claimed now.
        Gone as CALLED_GONE = "gone",
        /// Its run is deleted, or has yet to be stored.
        Unknown as CALLED_UNKNOWN = "unknown",
    }
}

codes! {
    /// What `wait.lua` found.
    pub(super) enum WaitCode {
        NotBegun as WAIT_NOT_BEGUN = "not begun",
        Signalled as WAIT_SIGNALLED = "signalled",
        Offered as WAIT_OFFERED = "offered",
        Over as WAIT_OVER = "over",
        GoesOn as WAIT_GOES_ON = "goes on",
    }
}

codes! {
    /// What became of a signal.
    pub(crate) enum Delivery {
        Taken as SIGNAL_TAKEN = "taken",
        /// Another came first.
        Second as SIGNAL_SECOND = "second",
        /// The wait has timed out.
        Late as SIGNAL_LATE = "late",
        RunEnded as SIGNAL_RUN_ENDED = "run ended",
        /// The wait was skipped, or has failed.
        WaitEnded as SIGNAL_WAIT_ENDED = "wait ended",
        /// Too many that were sent as JSON have yet to be read.
        Crowded as SIGNAL_CROWDED = "crowded",
    }
}

codes! {
    /// What `child.lua` found.
    pub(super) enum FoundCode {
        None as FOUND_NONE = "none",
        Going as FOUND_GOING = "going",
        Ended as FOUND_ENDED = "ended",
        Deleted as FOUND_DELETED = "deleted",
    }
}

codes! {
    /// What `schedule_control.lua` is to do.
    pub(crate) enum ScheduleControl {
        Pause as SCHEDULE_PAUSE = "pause",
        Unpause as SCHEDULE_UNPAUSE = "unpause",
        Remove as SCHEDULE_REMOVE = "remove",
        /// The caller cannot fire the tick that is due, so another is to try.
        PutOff as SCHEDULE_PUT_OFF = "put off",
    }
}

const CONSTANTS: &[&[Constant]] = &[
    STATUSES,
    LAYOUTS,
    TaskState::CONSTANTS,
    LaneKind::CONSTANTS,
    VerdictCode::CONSTANTS,
    ControlCode::CONSTANTS,
    ProgressCode::CONSTANTS,
    PageOf::CONSTANTS,
    CalledCode::CONSTANTS,
    ScheduleControl::CONSTANTS,
    WaitCode::CONSTANTS,
    Delivery::CONSTANTS,
    FoundCode::CONSTANTS,
    &[
        Constant::text("WAKE_CHECK", WAKE_CHECK),
        Constant::text("WAKE_LOOK", WAKE_LOOK),
        Constant::text("WAKE_EMPTY", WAKE_EMPTY),
        Constant::text("CHILD_TAKEN", "t"),
        Constant::number("DEEPEST_CHILD", limits::DEEPEST_CHILD),
        Constant::number("MOST_OFFERED", limits::OFFERED as u64),
        Constant::number("LONGEST_DEBOUNCE", limits::LONGEST_DEBOUNCE),
        Constant::number(
            "THROUGHPUT_HOURS",
            crate::workflow::types::limits::THROUGHPUT_HOURS,
        ),
        Constant::number("ID_SIZE", RunId::LEN as u64),
        Constant::number("TOKEN_SIZE", token::LEN as u64),
        Constant::number("FINGERPRINT_SIZE", FINGERPRINT_LEN as u64),
    ],
];

/// A script of workflows. It may use any of the constants, and derives its keys from the one that it is given.
pub(super) const fn linked(script: Script) -> Script {
    script.deriving_keys().with(CONSTANTS)
}
