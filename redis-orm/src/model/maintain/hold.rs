//! The calls to `hold.lua`.

use std::time::Duration;

use crate::base::millis::millis;
use crate::base::token;
use crate::conn::{Script, script};
use crate::model::store::keys;
use crate::{Db, Result};

script! {
    static HOLD = Script::frees("model/maintain/hold.lua");
}

/// How long transactions are held up by a caller that has died or been dropped.
const LIFETIME: Duration = Duration::from_secs(2);

/// Runs `work` while the scope's transactions wait.
pub(super) async fn holding_transactions<T>(
    scope: &Db,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let (key, token) = (keys::clearing(scope.namespace()), token::random());
    let hold = |lifetime: Option<Duration>| {
        let call = scope.redis().script(&HOLD, [&key]);
        call.arg(&token).arg(lifetime.map(millis)).run::<()>()
    };
    hold(Some(LIFETIME)).await?;
    let renew = async {
        loop {
            tokio::time::sleep(LIFETIME / 4).await;
            hold(Some(LIFETIME)).await?;
        }
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        failure = renew => failure,
    };
    hold(None).await.and(outcome)
}
