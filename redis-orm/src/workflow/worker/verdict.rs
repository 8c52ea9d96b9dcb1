//! How an attempt ended.

/// How an attempt ended. Delays are in milliseconds.
pub(super) enum Verdict {
    /// With this output.
    Succeeded(Vec<u8>),
    /// Its `if` was false.
    Skipped,
    /// It has stored this many items.
    FannedOut(usize),
    /// For good, with this message.
    Failed(String),
    /// It failed with this message, and runs again after the delay.
    Retry(u64, String),
    /// It runs again after the delay, with no attempt spent. The message may be empty.
    Later(u64, String),
}

impl Verdict {
    /// Any worker may take the task at once, and no attempt is spent.
    pub(super) const HAND_BACK: Self = Self::Later(0, String::new());
}
