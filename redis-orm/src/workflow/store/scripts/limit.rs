//! Taking and giving back the permits of a limit's keys.

use std::time::Duration;

use crate::Result;
use crate::base::lua::{Constant, codes};
use crate::base::token;
use crate::common::batch::Batcher;
use crate::conn::{Script, script};
use crate::workflow::store::handle::Store;
use crate::workflow::store::limit::{Declared, Limit, Waiter};
use crate::workflow::store::packed::damaged;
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
        /// There has just been an outage, so permits that have lapsed may yet be renewed.
        is_patient: bool,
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

#[derive(Clone)]
pub(crate) struct LimitReply {
    pub(crate) has_permit: bool,
    /// After a refusal or a watch, the milliseconds until the next watch, unless no one waits.
    pub(crate) watch_in: Option<u64>,
    /// The waiters whose turn has come. They must be given to [`Store::call_waiters`].
    pub(crate) called: Vec<Waiter>,
}

/// An action on one key, as the script takes it.
struct Step {
    key: String,
    code: Code,
    values: Vec<String>,
}

impl Step {
    fn new(limit: &Limit, action: LimitAction<'_>) -> Self {
        let texts = |waiters: &[Waiter]| waiters.iter().map(|waiter| waiter.0.clone()).collect();
        let held = |holder: &str, lease| vec![holder.to_owned(), millis(lease).to_string()];
        let (code, values) = match action {
            LimitAction::Join(waiters) => (Code::Join, texts(waiters)),
            LimitAction::Acquire {
                holder,
                lease,
                is_patient,
            } => (
                Code::Acquire,
                [held(holder, lease), vec![u8::from(is_patient).to_string()]].concat(),
            ),
            LimitAction::Renew { holder, lease } => (Code::Renew, held(holder, lease)),
            LimitAction::Release { holder } => (Code::Release, vec![holder.to_owned()]),
            LimitAction::Watch(watcher) => (Code::Watch, vec![watcher.to_owned()]),
            LimitAction::Forget(waiters) => (Code::Forget, texts(waiters)),
        };
        let key = limit.key.clone();
        Self { key, code, values }
    }
}

/// The most waiters that an action may name, and share a call with others.
const SHARED_WAITERS: usize = 8;

impl Store {
    /// Actions on one limit that are taken at the same moment share a call.
    pub(crate) async fn limit(&self, limit: &Limit, action: LimitAction<'_>) -> Result<LimitReply> {
        let (step, declared) = (Step::new(limit, action), &limit.declared);
        let batcher = self.db().state::<Batcher<Step, LimitReply>>();
        let caller = batcher.enter();
        if !caller.is_in_crowd() || step.values.len() > SHARED_WAITERS {
            return self
                .take_steps(declared, &[step])
                .await?
                .pop()
                .ok_or_else(damaged);
        }
        let key = format!(
            "{}:{}:{}:{}",
            declared.tag, declared.concurrent, declared.rate, declared.period_ms
        );
        let (sender, declared) = (self.clone(), declared.clone());
        let send = async move |steps: Vec<Step>| match sender.take_steps(&declared, &steps).await {
            Ok(replies) => replies.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error); steps.len()],
        };
        caller.share(self.redis(), &key, step, send).await
    }

    async fn take_steps(&self, declared: &Declared, steps: &[Step]) -> Result<Vec<LimitReply>> {
        let mut call = self.redis().script(&LIMIT, [&declared.tag]);
        call.push((declared.concurrent, declared.rate, declared.period_ms));
        for Step { key, code, values } in steps {
            call.push((key, values.len(), code.code(), values));
        }
        let replies: Vec<(bool, Option<u64>, Vec<String>)> = self.run_durably(call).await?;
        let reply = |(has_permit, watch_in, called): (_, _, Vec<_>)| LimitReply {
            has_permit,
            watch_in,
            called: called.into_iter().map(Waiter).collect(),
        };
        Ok(replies.into_iter().map(reply).collect())
    }
}
