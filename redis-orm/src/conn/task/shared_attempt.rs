//! One attempt at a time, shared by everyone who wants its result.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared, ready};
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};

/// How long a result stands in for the next attempt's, so that a server in trouble is not hammered.
const REST: Duration = Duration::from_millis(50);

type Outcome<T> = Shared<BoxFuture<'static, T>>;

struct Attempt<T> {
    runtime: runtime::Id,
    /// Weak, so that it goes with its runtime. It may own what owns this.
    under_way: Option<WeakShared<BoxFuture<'static, T>>>,
    /// The future has the other reference.
    ended: Arc<OnceLock<(Instant, T)>>,
}

impl<T: Clone + Send + Sync + 'static> Attempt<T> {
    fn start(future: impl Future<Output = T> + Send + 'static) -> (Self, Outcome<T>) {
        let ended = Arc::new(OnceLock::new());
        let end = ended.clone();
        let noted = future.inspect(move |result| _ = end.set((Instant::now(), result.clone())));
        let outcome = noted.boxed().shared();
        tokio::spawn(outcome.clone());
        let attempt = Self {
            runtime: Handle::current().id(),
            under_way: outcome.downgrade(),
            ended,
        };
        (attempt, outcome)
    }

    fn outcome(&self) -> Option<Outcome<T>> {
        let under_way = self.under_way.as_ref().and_then(WeakShared::upgrade);
        under_way.or_else(|| Some(ready(self.ended.get()?.1.clone()).boxed().shared()))
    }
}

/// Each runtime has an attempt of its own, since another's may stand idle or end at any moment.
pub(in crate::conn) struct SharedAttempt<T>(Mutex<Vec<Attempt<T>>>);

impl<T> Default for SharedAttempt<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone + Send + Sync + 'static> SharedAttempt<T> {
    /// Joins the attempt under way, or the last one if it has just ended and its result is still
    /// `usable`; or else starts one. It runs to its end whether or not anyone waits.
    pub(in crate::conn) fn join(
        &self,
        usable: impl Fn(&T) -> bool,
        future: impl Future<Output = T> + Send + 'static,
    ) -> Outcome<T> {
        let (here, mut attempts) = (Handle::current().id(), self.0.lock());
        attempts.retain(|attempt| match attempt.ended.get() {
            Some((ended, result)) => ended.elapsed() <= REST && usable(result),
            None => Arc::strong_count(&attempt.ended) > 1,
        });
        let mut own = attempts.iter().filter(|attempt| attempt.runtime == here);
        own.find_map(Attempt::outcome).unwrap_or_else(|| {
            let (attempt, outcome) = Attempt::start(future);
            attempts.push(attempt);
            outcome
        })
    }
}
