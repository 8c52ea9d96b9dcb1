//! How an attempt ended.

use super::limit::Limit;
use crate::base::lua::codes;
use crate::conn::ScriptCall;

codes! {
    /// A verdict as the scripts take it.
    pub(super) enum VerdictCode {
        Succeeded as VERDICT_SUCCEEDED = "S",
        Skipped as VERDICT_SKIPPED = "K",
        TimedOut as VERDICT_TIMED_OUT = "O",
        /// Only a script that has just looked for what the task awaits gives this one.
        Awaiting as VERDICT_AWAITING = "A",
        FannedOut as VERDICT_FANNED_OUT = "X",
        Failed as VERDICT_FAILED = "F",
        Retry as VERDICT_RETRY = "R",
        Later as VERDICT_LATER = "L",
        Parked as VERDICT_PARKED = "W",
        /// Only a sweep gives this one, to a task whose lease has ended.
        TakenOver as VERDICT_TAKEN_OVER = "T",
    }
}

/// How an attempt ended. Delays are in milliseconds.
pub(crate) enum Verdict {
    /// With this output.
    Succeeded(Vec<u8>),
    /// Its `if` was false.
    Skipped,
    /// No signal came in time.
    TimedOut,
    /// It has stored this many items.
    FannedOut(usize),
    /// For good, with this message.
    Failed(String),
    /// It failed with this message, and runs again after the delay.
    Retry(u64, String),
    /// It runs again after the delay, with no attempt spent. The message may be empty.
    Later(u64, String),
    /// It waits for this limit, which is to be watched after the delay.
    Parked(u64, Limit),
}

impl Verdict {
    /// Any worker may take the task at once, and no attempt is spent.
    pub(crate) const HAND_BACK: Self = Self::Later(0, String::new());

    /// Adds two arguments to a call: the code with any delay, and the detail.
    pub(super) fn push_to(&self, call: &mut ScriptCall<'_>) {
        let delayed = |code: VerdictCode, delay| format!("{}{delay}", code.code());
        match self {
            Self::Succeeded(output) => call.push((VerdictCode::Succeeded.code(), output)),
            Self::Skipped => call.push((VerdictCode::Skipped.code(), "")),
            Self::TimedOut => call.push((VerdictCode::TimedOut.code(), "")),
            Self::FannedOut(items) => call.push((VerdictCode::FannedOut.code(), items)),
            Self::Failed(error) => call.push((VerdictCode::Failed.code(), error)),
            Self::Retry(delay, error) => call.push((delayed(VerdictCode::Retry, delay), error)),
            Self::Parked(delay, limit) => {
                call.push((delayed(VerdictCode::Parked, delay), limit.write()))
            }
            Self::Later(delay, error) => call.push((delayed(VerdictCode::Later, delay), error)),
        };
    }
}
