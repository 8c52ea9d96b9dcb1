//! Keeping each reply small. The connection sees progress only between replies, so one that is slow
//! to arrive looks like an outage.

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

    /// Takes the sizes of some entries that were read or stored together. Older sizes fade.
    pub(crate) fn note(&self, sizes: impl Iterator<Item = usize>) {
        let before = self.0.load(Relaxed);
        if let Some(largest) = sizes.max() {
            self.0.store(largest.max(before - before / 8), Relaxed);
        }
    }
}
