//! The time that counts towards an attempt's time-out, which leaves out its waits for Redis.

use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// A wait pauses the stopwatch for this long, again and again while it is being polled. So a job that
/// blocks its thread in the middle of a wait, or stops polling it, still times out.
const PAUSE: Duration = Duration::from_secs(1);

/// It does nothing until it is started.
#[derive(Default)]
pub(super) struct Stopwatch(Mutex<Option<Lap>>);

struct Lap {
    spent: Duration,
    /// When time last began to count, or will begin to.
    from: Instant,
    /// How many waits are under way.
    waits: usize,
}

impl Lap {
    /// Adds up the time so far, and counts again once `pause` has passed.
    fn count_from(&mut self, pause: Duration) {
        let now = Instant::now();
        self.spent += now.saturating_duration_since(self.from);
        self.from = now + pause;
    }
}

impl Stopwatch {
    pub(super) fn start(&self) {
        *self.0.lock() = Some(Lap {
            spent: Duration::ZERO,
            from: Instant::now(),
            waits: 0,
        });
    }

    pub(super) fn spent(&self, now: Instant) -> Duration {
        let spent = |lap: &Lap| lap.spent + now.saturating_duration_since(lap.from);
        self.0.lock().as_ref().map(spent).unwrap_or_default()
    }

    /// Waits for `future` with the stopwatch paused.
    pub(super) async fn paused_during<T>(&self, future: impl Future<Output = T>) -> T {
        let Some(()) = self.adjust(|lap| lap.waits += 1) else {
            return future.await;
        };
        let (_wait, mut future) = (Wait(self), pin!(future));
        loop {
            self.adjust(|lap| lap.count_from(PAUSE));
            if let Ok(output) = tokio::time::timeout(PAUSE / 4, &mut future).await {
                return output;
            }
        }
    }

    fn adjust(&self, change: impl FnOnce(&mut Lap)) -> Option<()> {
        self.0.lock().as_mut().map(change)
    }
}

struct Wait<'a>(&'a Stopwatch);

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.0.adjust(|lap| {
            lap.waits -= 1;
            if lap.waits == 0 {
                lap.count_from(Duration::ZERO);
            }
        });
    }
}
