//! Trying a write again after a conflict.

use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, MutexGuard};

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// Pauses between attempts, for longer each time, until a time-out.
pub(crate) struct Backoff {
    timeout: Duration,
    first_conflict: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    pub(crate) fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            first_conflict: None,
            pause: Duration::ZERO,
        }
    }

    /// Call it after a conflict. It says whether there is time for another attempt.
    pub(crate) async fn again(&mut self) -> bool {
        if self
            .first_conflict
            .get_or_insert_with(Instant::now)
            .elapsed()
            >= self.timeout
        {
            return false;
        }
        if !self.pause.is_zero() {
            tokio::time::sleep(self.pause.mul_f64(fastrand::f64())).await;
        }
        self.pause = LONGEST_PAUSE.min(self.pause * 2 + Duration::from_micros(500));
        true
    }
}

/// Lets the callers of one process have a record one at a time, once they have collided on it. Records
/// share a fixed number of locks.
pub(crate) struct RecordLocks {
    queues: [Queue; 64],
    hasher: RandomState,
}

impl Default for RecordLocks {
    fn default() -> Self {
        Self {
            queues: std::array::from_fn(|_| Queue::default()),
            hasher: RandomState::new(),
        }
    }
}

#[derive(Default)]
struct Queue {
    lock: Mutex<()>,
    served: AtomicUsize,
}

impl RecordLocks {
    /// Waits for the lock of the record at `key`. The lock only saves work, so this gives up once its
    /// queue has stood still for `patience`.
    pub(crate) async fn lock(&self, key: &str, patience: Duration) -> Option<MutexGuard<'_, ()>> {
        let queue = &self.queues[self.hasher.hash_one(key) as usize % self.queues.len()];
        let mut place = pin!(queue.lock.lock());
        loop {
            let served = queue.served.load(Relaxed);
            match tokio::time::timeout(patience, &mut place).await {
                Ok(guard) => {
                    queue.served.fetch_add(1, Relaxed);
                    return Some(guard);
                }
                Err(_) if queue.served.load(Relaxed) == served => return None,
                Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATIENCE: Duration = Duration::from_millis(40);

    #[tokio::test]
    async fn a_caller_waits_past_its_patience_only_while_the_queue_moves() {
        let locks = RecordLocks::default();
        let hold = async |_| {
            let guard = locks.lock("a", PATIENCE).await;
            tokio::time::sleep(PATIENCE / 4).await;
            guard.is_some()
        };
        let served = futures_util::future::join_all((0..12).map(hold)).await;
        assert_eq!(served, [true; 12]);

        let _held = locks.lock("a", PATIENCE).await.unwrap();
        assert!(locks.lock("a", PATIENCE).await.is_none());
    }
}
