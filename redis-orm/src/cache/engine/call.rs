//! Running the user's code, which may fail, panic or hang.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;

use super::RENEWAL;
use crate::base::error::{BoxError, panic_message};

/// Runs a call to the origin, for no longer than `timeout`.
pub(super) async fn contained<R>(
    timeout: Duration,
    call: impl Future<Output = Result<R, BoxError>>,
) -> Result<R, BoxError> {
    match tokio::time::timeout(timeout, AssertUnwindSafe(call).catch_unwind()).await {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(panic)) => Err(format!("it panicked: {}", panic_message(&*panic)).into()),
        Err(_) => Err(format!(
            "it did not answer within {}",
            humantime::format_duration(timeout)
        )
        .into()),
    }
}

/// Runs `work`, and `renew` at intervals until it ends.
pub(super) async fn renewing<R, F: Future>(
    work: impl Future<Output = R>,
    renew: impl Fn() -> F,
) -> R {
    let renewals = async {
        loop {
            tokio::time::sleep(RENEWAL).await;
            renew().await;
        }
    };
    tokio::select! {
        biased;
        outcome = work => outcome,
        never = renewals => never,
    }
}
