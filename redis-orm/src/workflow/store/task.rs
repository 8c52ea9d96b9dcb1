//! Tasks. A task is what a worker claims: one job of a run, or one item of a fan-out.

use std::sync::Arc;

use redis::FromRedisValue;

use super::handle::Store;
use crate::Result;
use crate::base::token;
use crate::conn::{Script, ScriptCall};
use crate::workflow::types::RunId;

/// The name of the lease that holds what the dispatch with this token claimed from this lane.
pub(crate) fn lease_name(token: &str, lane: &str) -> String {
    [token, lane].concat()
}

/// A task that a worker has claimed, as the scripts know it.
#[derive(Clone)]
pub(crate) struct HeldTask {
    pub(crate) run: RunId,
    /// The job's position in the run's graph.
    pub(crate) position: usize,
    /// The item's position in its fan-out.
    pub(crate) item: Option<usize>,
    pub(super) name: Arc<str>,
    pub(super) lease: Arc<str>,
}

impl HeldTask {
    /// The lane that it was claimed from.
    pub(crate) fn lane(&self) -> &str {
        &self.lease[token::LEN..]
    }

    /// Reads a task's name, which is its run's id and its job's position, and for an item a dot and the
    /// item's position.
    pub(crate) fn parse(name: &str, lease: &Arc<str>) -> Option<Self> {
        let (run, rest) = name.split_at_checked(RunId::LEN)?;
        let (position, item) = match rest.split_once('.') {
            Some((position, item)) => (position, Some(item.parse().ok()?)),
            None => (rest, None),
        };
        Some(Self {
            run: run.parse().ok()?,
            position: position.parse().ok()?,
            item,
            name: name.into(),
            lease: lease.clone(),
        })
    }
}

/// The reply to a call that a running task makes.
pub(crate) enum TaskReply<T> {
    /// The call was applied.
    Wanted(T),
    /// The call was applied, but the run has been stopped.
    Stopped(T),
    /// The call did nothing, since the run is gone or another worker has the task.
    Lost,
}

impl<T> TaskReply<T> {
    pub(super) fn try_map<U>(self, read: impl FnOnce(T) -> Result<U>) -> Result<TaskReply<U>> {
        Ok(match self {
            Self::Wanted(value) => TaskReply::Wanted(read(value)?),
            Self::Stopped(value) => TaskReply::Stopped(read(value)?),
            Self::Lost => TaskReply::Lost,
        })
    }
}

impl Store {
    pub(super) fn on_task(&self, script: &'static Script, task: &HeldTask) -> ScriptCall<'_> {
        let call = self.on_partition(script, self.partition_of_run(task.run));
        call.arg((&*task.name, &task.lease[..token::LEN]))
    }

    /// Runs a call that [`on_task`](Self::on_task) began.
    pub(super) async fn run_for_task<T: FromRedisValue>(
        &self,
        call: ScriptCall<'_>,
    ) -> Result<TaskReply<T>> {
        Ok(match self.run_durably(call).await? {
            Some((true, value)) => TaskReply::Wanted(value),
            Some((false, value)) => TaskReply::Stopped(value),
            None => TaskReply::Lost,
        })
    }
}
