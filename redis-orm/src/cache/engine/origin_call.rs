//! Running the user's code, which may fail, panic or hang.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;

use crate::Error;
use crate::base::error::{BoxError, Cause, panic_message};

#[derive(Debug, thiserror::Error)]
#[error("it did not answer within {}", humantime::format_duration(*.0))]
pub(super) struct TimedOut(Duration);

/// Runs a call to the origin for no longer than `timeout`, and turns its panic into an error.
pub(super) async fn contained<R>(
    timeout: Duration,
    call: impl Future<Output = Result<R, BoxError>>,
) -> Result<R, BoxError> {
    match tokio::time::timeout(timeout, AssertUnwindSafe(call).catch_unwind()).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(panic)) => Err(format!("it panicked: {}", panic_message(&*panic)).into()),
        Err(_) => Err(TimedOut(timeout).into()),
    }
}

/// Runs `work`, and `renew` after each `interval` until it ends.
pub(super) async fn renewing<R, F: Future>(
    work: impl Future<Output = R>,
    interval: Duration,
    renew: impl Fn() -> F,
) -> R {
    let renewals = async {
        loop {
            tokio::time::sleep(interval).await;
            renew().await;
        }
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        never = renewals => never,
    }
}

pub(super) fn error(cache: &str, key: String, source: BoxError) -> Error {
    Error::Origin {
        cache: cache.to_owned(),
        key,
        source: Cause::new(source),
    }
}
