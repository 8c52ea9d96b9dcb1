//! An attempt at a `wait` or a `sleep`.

use std::time::UNIX_EPOCH;

use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::define::Deadline;
use crate::workflow::store::constants::{WaitCode, linked};
use crate::workflow::store::handle::Store;
use crate::workflow::store::packed::damaged;
use crate::workflow::store::task::{HeldTask, TaskReply};
use crate::workflow::types::time::millis;

script! {
    static WAIT = linked(Script::frees("workflow/store/scripts/wait.lua")).in_any_order();
}

#[derive(Clone, Copy)]
pub(crate) struct Waiting<'a> {
    pub(crate) is_sleep: bool,
    /// It is over as soon as it has begun.
    pub(crate) is_skipped: bool,
    /// It begins with this deadline or with none, unless it has begun already.
    pub(crate) begin: Option<Option<Deadline>>,
    /// An offer that the worker has read, and why it is no signal. If that is empty, the offer counts.
    pub(crate) judged: Option<(&'a [u8], &'a str)>,
}

pub(crate) enum Waited {
    /// The worker must evaluate its statement.
    NotBegun,
    Signalled(Vec<u8>),
    /// A tool has sent this JSON, which the worker must read.
    Offered(Vec<u8>),
    /// The deadline has passed, and no signal can come now.
    Over,
    /// The worker no longer holds the task, which is queued again when there is news.
    GoesOn,
}

impl Store {
    /// It is safe to repeat.
    pub(crate) async fn wait(
        &self,
        task: &HeldTask,
        waiting: Waiting<'_>,
    ) -> Result<TaskReply<Waited>> {
        let (at, after) = match waiting.begin.flatten() {
            Some(Deadline::At(time)) => (
                Some(time.duration_since(UNIX_EPOCH).unwrap_or_default()),
                None,
            ),
            Some(Deadline::After(wait)) => (None, Some(wait)),
            None => (None, None),
        };
        let [at, after] =
            [at, after].map(|time| time.map_or_else(String::new, |time| millis(time).to_string()));
        let call = self.on_task(&WAIT, task).arg((
            waiting.is_sleep,
            waiting.is_skipped,
            waiting.begin.is_some(),
            at,
            after,
            waiting.judged,
        ));
        self.run_for_task(call)
            .await?
            .try_map(|(code, json): (String, Vec<u8>)| {
                Ok(match WaitCode::from_code(code).ok_or_else(damaged)? {
                    WaitCode::NotBegun => Waited::NotBegun,
                    WaitCode::Signalled => Waited::Signalled(json),
                    WaitCode::Offered => Waited::Offered(json),
                    WaitCode::Over => Waited::Over,
                    WaitCode::GoesOn => Waited::GoesOn,
                })
            })
    }
}
