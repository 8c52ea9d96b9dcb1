//! One attempt at a time, shared by everyone who wants its result.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

/// How long a result stands in for the next attempt's, so that a server in trouble is not hammered.
const REST: Duration = Duration::from_millis(50);

type Attempt<T> = Shared<BoxFuture<'static, (Instant, T)>>;

pub(super) struct SharedAttempt<T> {
    latest: Mutex<Option<Attempt<T>>>,
}

impl<T: Clone + Send + Sync + 'static> SharedAttempt<T> {
    pub(super) fn new() -> Self {
        Self {
            latest: Mutex::new(None),
        }
    }

    /// Joins the attempt under way, or the last one if it has just ended and its result is still
    /// `usable`; or else starts one. It runs to its end whether or not anyone waits.
    pub(super) fn join<F, U>(&self, usable: U, attempt: F) -> impl Future<Output = T> + use<T, F, U>
    where
        F: Future<Output = T> + Send + 'static,
        U: FnOnce(&T) -> bool,
    {
        let mut latest = self.latest.lock();
        latest.take_if(|last| {
            last.peek()
                .is_some_and(|(ended, result)| ended.elapsed() > REST || !usable(result))
        });
        let current = latest.get_or_insert_with(|| {
            let attempt = attempt
                .map(|result| (Instant::now(), result))
                .boxed()
                .shared();
            tokio::spawn(attempt.clone());
            attempt
        });
        current.clone().map(|(_, result)| result)
    }
}
