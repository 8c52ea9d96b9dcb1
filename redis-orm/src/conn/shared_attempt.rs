//! One attempt at a time, shared by everyone who wants its result.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::task::JoinHandle;

/// How long a result stands in for the next attempt's, so that a server in trouble is not hammered.
const REST: Duration = Duration::from_millis(50);

struct Attempt<T> {
    runtime: runtime::Id,
    task: JoinHandle<(Instant, T)>,
    outcome: Shared<BoxFuture<'static, (Instant, T)>>,
}

/// Each runtime has an attempt of its own, since another's may stand idle or end at any moment.
pub(super) struct SharedAttempt<T>(Mutex<Vec<Attempt<T>>>);

impl<T: Clone + Send + Sync + 'static> SharedAttempt<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    /// Joins the attempt under way, or the last one if it has just ended and its result is still
    /// `usable`; or else starts one. It runs to its end whether or not anyone waits.
    pub(super) fn join<F, U>(&self, usable: U, attempt: F) -> impl Future<Output = T> + use<T, F, U>
    where
        F: Future<Output = T> + Send + 'static,
        U: Fn(&T) -> bool,
    {
        let is_spent = |attempt: &mut Attempt<T>| match attempt.outcome.peek() {
            Some((ended, result)) => ended.elapsed() > REST || !usable(result),
            None => attempt.task.is_finished(),
        };
        let (here, mut attempts) = (Handle::current().id(), self.0.lock());
        let spent: Vec<_> = attempts.extract_if(.., is_spent).collect();
        let outcome = match attempts.iter().find(|attempt| attempt.runtime == here) {
            Some(attempt) => attempt.outcome.clone(),
            None => {
                let timed = attempt.map(|result| (Instant::now(), result));
                let outcome = timed.boxed().shared();
                attempts.push(Attempt {
                    runtime: here,
                    task: tokio::spawn(outcome.clone()),
                    outcome: outcome.clone(),
                });
                outcome
            }
        };
        // Dropping an unfinished attempt cancels its requests, which may come back here.
        drop((attempts, spent));
        outcome.map(|(_, result)| result)
    }
}
