use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

/// How long a test waits for something that should happen. It is no measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(60);

const POLL: Duration = Duration::from_millis(10);

/// Waits until `condition` holds, or panics saying `what` never happened.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        assert!(started.elapsed() < PATIENCE, "never happened: {what}");
        tokio::time::sleep(POLL).await;
    }
}

/// Waits for `future`, or panics saying `what` never happened.
pub async fn within<T>(what: &str, future: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("never happened: {what}"))
}

/// Runs `call` until it wakes to find that `condition` holds, and leaves it there, so that a test
/// can act between two of its round trips. It gives the output if the call ends first.
pub async fn pause_when<F: Future>(
    mut condition: impl FnMut() -> bool,
    mut call: Pin<&mut F>,
) -> Option<F::Output> {
    let paused = poll_fn(|context| {
        if condition() {
            return Poll::Ready(None);
        }
        call.as_mut().poll(context).map(Some)
    });
    within("the call pauses or ends", paused).await
}

/// A runtime of the test's own, which it can leave idle or end.
pub fn runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap()
}

/// [`eventually`], blocking the thread.
pub(crate) fn until(what: impl Fn() -> String, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "never happened: {}", what());
        std::thread::sleep(POLL);
    }
}
