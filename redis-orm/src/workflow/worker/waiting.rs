//! Attempts at `wait`, `sleep` and `start`.
//!
//! Each looks at what its task awaits. If that has not come, the same script gives up the task's claim, so that nothing
//! can arrive unseen in between. The attempt then ends by handing the task back, which Redis ignores.

use super::attempt::put_off;
use super::claim::Claim;
use crate::workflow::define::{ChildStart, Deadline, Definition, JobResult, Outcome, SignalWait};
use crate::workflow::store::{FoundChild, StoredJob, Verdict, Waited, Waiting};
use crate::workflow::types::{JobState, RunId, RunStatus, limits};
use crate::{Error, Result};

impl Claim {
    pub(super) async fn sleep(&self, deadline: Deadline) -> JobResult<Verdict> {
        let waiting = Waiting {
            is_sleep: true,
            deadline: Some(deadline),
            judged: None,
        };
        let has_slept =
            self.worker.skip_delays || matches!(self.look(waiting).await?, Waited::Over);
        Ok(if has_slept {
            Verdict::Succeeded(b"null".to_vec())
        } else {
            Verdict::HAND_BACK
        })
    }

    pub(super) async fn wait_for_signal(&self, wait: SignalWait) -> JobResult<Verdict> {
        let mut judged = None::<(Vec<u8>, String)>;
        loop {
            let waiting = Waiting {
                is_sleep: false,
                deadline: wait.timeout.map(Deadline::After),
                judged: judged
                    .as_ref()
                    .map(|(offer, complaint)| (&offer[..], &complaint[..])),
            };
            let offer = match self.look(waiting).await? {
                Waited::Signalled(json) => return Ok(Verdict::Succeeded(json)),
                Waited::Over => return Ok(Verdict::TimedOut),
                Waited::GoesOn => return Ok(Verdict::HAND_BACK),
                Waited::Offered(offer) => offer,
            };
            let complaint = (wait.check)(&offer).err();
            let complaint = complaint
                .map(|error| format!("a signal that was sent as JSON was ignored: {error}"));
            judged = Some((offer, limits::clipped(complaint.unwrap_or_default())));
        }
    }

    async fn look(&self, waiting: Waiting<'_>) -> JobResult<Waited> {
        self.until_answered(|| self.origin.store.wait(&self.task, waiting))
            .await
    }

    pub(super) async fn run_child(&self, child: &ChildStart<'_>) -> JobResult<Verdict> {
        let (store, task) = (&self.origin.store, &self.task);
        let verdict = match self.until_answered(|| store.look_at_child(task)).await? {
            FoundChild::None => return self.create_child(child).await,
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
                    RunStatus::Finished => self.output_of(id, &definition, child).await?,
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

    async fn create_child(&self, child: &ChildStart<'_>) -> JobResult<Verdict> {
        let store = &self.origin.store;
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

    /// The verdict on a statement whose child has finished.
    async fn output_of(
        &self,
        run: RunId,
        definition: &Definition,
        child: &ChildStart<'_>,
    ) -> Result<Verdict> {
        let (store, name) = (&self.origin.store, child.output_job);
        let outcome = match definition.graph.position(name) {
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
            None => name.is_empty().then_some(Outcome::Skipped),
        };
        Ok(match outcome.map(|outcome| (child.convert)(&outcome)) {
            Some(Ok(json)) => Verdict::Succeeded(json),
            Some(Err(error)) => Verdict::Failed(limits::clipped(error.to_string())),
            None => Verdict::Failed(format!("its child run {run} has no output of `{name}`")),
        })
    }

    /// The verdict on a statement whose child has failed, with the error of the first job to fail it.
    async fn failure_of(&self, run: RunId, definition: &Definition) -> Result<Verdict> {
        let jobs = self.origin.store.run_state(run, definition).await?.jobs;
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
