//! Taking and giving back the permits of one key of a limit.

use std::time::Duration;

use crate::Result;
use crate::base::lua::{Constant, codes};
use crate::base::token;
use crate::conn::{Script, script};
use crate::workflow::store::handle::Store;
use crate::workflow::store::limit::{Limit, Waiter};
use crate::workflow::types::time::millis;

const CONSTANTS: &[&[Constant]] = &[
    Code::CONSTANTS,
    &[Constant::number("TOKEN_SIZE", token::LEN as u64)],
];

script! {
    static LIMIT = Script::tidies("workflow/store/scripts/limit.lua").deriving_keys().with(CONSTANTS);
}

codes! {
    enum Code {
        Join as LIMIT_JOIN = "join",
        Acquire as LIMIT_ACQUIRE = "acquire",
        Renew as LIMIT_RENEW = "renew",
        Release as LIMIT_RELEASE = "release",
        Watch as LIMIT_WATCH = "watch",
        Forget as LIMIT_FORGET = "forget",
    }
}

/// What to do to one key of a limit. A holder is what [`Store::new_holder`] gave. Each is safe to repeat.
#[derive(Clone, Copy)]
pub(crate) enum LimitAction<'a> {
    /// These tasks take places at the back, before any worker has claimed them.
    Join(&'a [Waiter]),
    /// If the task gets no permit, it keeps a place and must be parked.
    Acquire {
        holder: &'a str,
        lease: Duration,
    },
    Renew {
        holder: &'a str,
        lease: Duration,
    },
    Release {
        holder: &'a str,
    },
    /// Time has passed for the parked tasks under this stem.
    Watch(&'a str),
    /// These tasks will not come for their permits.
    Forget(&'a [Waiter]),
}

pub(crate) struct LimitReply {
    pub(crate) has_permit: bool,
    /// After a refusal or a watch, the milliseconds until the next watch, unless no one waits.
    pub(crate) watch_in: Option<u64>,
    /// The waiters whose turn has come. They must be given to [`Store::call_waiters`].
    pub(crate) called: Vec<Waiter>,
}

impl Store {
    pub(crate) async fn limit(&self, limit: &Limit, action: LimitAction<'_>) -> Result<LimitReply> {
        let call = self.redis().script(&LIMIT, [&limit.stem]);
        let call = call.arg((limit.concurrent, limit.rate, limit.period_ms));
        let call = match action {
            LimitAction::Join(waiters) => call.arg((Code::Join.code(), Waiter::texts(waiters))),
            LimitAction::Acquire { holder, lease } => {
                call.arg((Code::Acquire.code(), holder, millis(lease)))
            }
            LimitAction::Renew { holder, lease } => {
                call.arg((Code::Renew.code(), holder, millis(lease)))
            }
            LimitAction::Release { holder } => call.arg((Code::Release.code(), holder)),
            LimitAction::Watch(watcher) => call.arg((Code::Watch.code(), watcher)),
            LimitAction::Forget(waiters) => call.arg((Code::Forget.code(), Waiter::texts(waiters))),
        };
        let (has_permit, watch_in, called): (_, _, Vec<String>) = self.run_durably(call).await?;
        Ok(LimitReply {
            has_permit,
            watch_in,
            called: called.into_iter().map(Waiter).collect(),
        })
    }
}
