//! Keeping each reply small. The connection sees progress only between replies, so one that is slow
//! to arrive looks like an outage.
//!
//! No plain command reads many values up to a limit in bytes, and a script that measured them first would
//! cost the server several times what a hit does. So sizes are guessed from the entries seen lately.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::format::LARGEST_ROW;

/// About the most bytes in one reply.
const REPLY_BYTES: usize = 2 * LARGEST_ROW;

/// How large one cache's entries have been lately. Until one has been seen, they count as the largest possible.
#[derive(Default)]
pub(crate) struct Sizes(AtomicUsize);

impl Sizes {
    /// How many entries to ask for in one reply, up to `most`.
    pub(super) fn fitting(&self, most: usize) -> usize {
        let size = match self.0.load(Relaxed) {
            0 => LARGEST_ROW,
            seen => seen,
        };
        (REPLY_BYTES / size).clamp(1, most)
    }

    /// Begins a read whose size was judged by [`fitting`](Self::fitting).
    pub(super) fn trusted(&self) -> Guess<'_> {
        Guess(self)
    }

    /// Takes the sizes of some entries that were read or stored together. Older sizes fade.
    pub(crate) fn note(&self, sizes: impl Iterator<Item = usize>) {
        let before = self.0.load(Relaxed);
        if let Some(largest) = sizes.max() {
            self.0.store(largest.max(before - before / 8), Relaxed);
        }
    }
}

/// A read that is under way. One that fails or is dropped may have been far larger than was guessed, and
/// its sizes are never seen. So the guess is then given up, or each later read would be as large.
pub(super) struct Guess<'a>(&'a Sizes);

impl Guess<'_> {
    /// Ends a read that brought entries of these sizes.
    pub(super) fn answered(self, sizes: impl Iterator<Item = usize>) {
        self.0.note(sizes);
        std::mem::forget(self);
    }
}

impl Drop for Guess<'_> {
    fn drop(&mut self) {
        self.0.0.store(0, Relaxed);
    }
}
