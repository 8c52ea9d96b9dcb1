//! Attempts at `wait`, `sleep` and `start`.
//!
//! Each looks at what its task awaits. If that has not come, the same script gives up the task's claim, so that nothing
//! can arrive unseen in between. The attempt then ends by handing the task back, which Redis ignores.

use super::attempt::put_off;
use super::claim::Claim;
use crate::workflow::define::{
    Arguments, Awaited, Check, Convert, Definition, JobResult, NewChild, Outcome, Work,
};
use crate::workflow::store::{FoundChild, StoredJob, Verdict, Waited, Waiting};
use crate::workflow::types::{JobState, RunId, RunStatus, limits};
use crate::{Error, Result};

impl Claim {
    pub(super) async fn await_statement(&self, arguments: Arguments<'_>) -> JobResult<Verdict> {
        let only_awaited = true;
        let Work::Await(awaited) = self.evaluate(&Arguments {
            only_awaited,
            ..arguments
        })?
        else {
            unreachable!("the worker's statement is of the same kind as the run's")
        };
        match awaited {
            Awaited::Time => self.wait(None, &arguments).await,
            Awaited::Signal(check) => self.wait(Some(check), &arguments).await,
            Awaited::Child(convert) => self.run_child(&*convert, &arguments).await,
        }
    }

    /// Waits for a signal that passes `check`, or with none sleeps.
    async fn wait(&self, check: Option<Check>, arguments: &Arguments<'_>) -> JobResult<Verdict> {
        let (mut begin, mut judged) = (None, None::<(Vec<u8>, String)>);
        loop {
            let waiting = Waiting {
                is_sleep: check.is_none(),
                is_skipped: check.is_none() && self.worker.skip_delays,
                begin,
                judged: judged
                    .as_ref()
                    .map(|(offer, complaint)| (&offer[..], &complaint[..])),
            };
            match self
                .until_answered(|| self.source.store.wait(&self.task, waiting))
                .await?
            {
                Waited::NotBegun => match self.evaluate(arguments)? {
                    Work::Until(deadline) => begin = Some(deadline),
                    _ => return Ok(Verdict::Skipped),
                },
                Waited::Offered(offer) => {
                    let complaint = check.and_then(|check| check(&offer).err());
                    let complaint = complaint.map(|error| {
                        format!("a signal that was sent as JSON was ignored: {error}")
                    });
                    judged = Some((offer, limits::clipped(complaint.unwrap_or_default())));
                }
                Waited::Signalled(json) => return Ok(Verdict::Succeeded(json)),
                Waited::Over if check.is_some() => return Ok(Verdict::TimedOut),
                Waited::Over => return Ok(Verdict::Succeeded(b"null".to_vec())),
                Waited::GoesOn => return Ok(Verdict::HAND_BACK),
            }
        }
    }

    async fn run_child(
        &self,
        convert: &Convert<'_>,
        arguments: &Arguments<'_>,
    ) -> JobResult<Verdict> {
        let (store, task) = (&self.source.store, &self.task);
        let verdict = match self.until_answered(|| store.look_at_child(task)).await? {
            FoundChild::None => {
                let Work::Start(mut child) = self.evaluate(arguments)? else {
                    return Ok(Verdict::Skipped);
                };
                child.run.inherit_trace(arguments.values);
                return self.create_child(&child).await;
            }
            FoundChild::Going => return Ok(Verdict::HAND_BACK),
            FoundChild::Deleted(id) => Verdict::Failed(format!("its child run {id} was deleted")),
            FoundChild::Ended {
                id,
                fingerprint,
                status,
            } => {
                let definition = store
                    .definition(store.partition_of_run(id), &fingerprint)
                    .await?;
                match status {
                    RunStatus::Finished => self.output_of(id, &definition, convert).await?,
                    RunStatus::Stopped => {
                        Verdict::Failed(format!("its child run {id} was stopped"))
                    }
                    _ => self.failure_of(id, &definition).await?,
                }
            }
        };
        self.until_answered(|| store.record_child(task, &verdict))
            .await?;
        Ok(Verdict::HAND_BACK)
    }

    async fn create_child(&self, child: &NewChild) -> JobResult<Verdict> {
        let store = &self.source.store;
        let definition = &(child.declaration)(store.db())?.definition;
        match self
            .until_answered(|| store.start_child(&self.task, definition, &child.run))
            .await
        {
            Ok(true) => Ok(Verdict::HAND_BACK),
            Ok(false) => Ok(Verdict::Failed(format!(
                "its child would be nested in more than {} runs; make the recursion end sooner, or use `for`",
                limits::DEEPEST_CHILD
            ))),
            Err(error) if matches!(error.downcast_ref(), Some(Error::Full { .. })) => {
                Ok(put_off(&error))
            }
            Err(error) => Err(error),
        }
    }

    /// The verdict on a statement whose child has finished. The child's own graph says which job is its output.
    async fn output_of(
        &self,
        run: RunId,
        definition: &Definition,
        convert: &Convert<'_>,
    ) -> Result<Verdict> {
        let store = &self.source.store;
        let outcome = match definition.graph.output {
            Some(position) => {
                StoredJob {
                    store,
                    run,
                    definition,
                    position,
                }
                .outcome()
                .await?
            }
            None => None,
        };
        Ok(match convert(&outcome.unwrap_or(Outcome::Skipped)) {
            Ok(json) => Verdict::Succeeded(json),
            Err(error) => Verdict::Failed(limits::clipped(format!(
                "the output of its child run {run}: {error}"
            ))),
        })
    }

    /// The verdict on a statement whose child has failed, with the error of the first job to fail it.
    async fn failure_of(&self, run: RunId, definition: &Definition) -> Result<Verdict> {
        let jobs = self.source.store.run_state(run, definition).await?.jobs;
        let failed = definition.graph.jobs.iter().zip(&jobs);
        let failed = failed
            .filter(|(declared, job)| job.state == JobState::Failed && !declared.allow_failure);
        let cause = failed
            .filter_map(|(_, job)| Some((job.errors.last()?, &job.name)))
            .min_by_key(|(error, _)| error.at);
        let cause = cause.map_or_else(String::new, |(error, job)| {
            format!(" at `{job}`: {}", error.message)
        });
        Ok(Verdict::Failed(limits::clipped(format!(
            "its child run {run} failed{cause}"
        ))))
    }
}
