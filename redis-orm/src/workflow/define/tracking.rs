//! Tracked steps, which let a retry pass over the work that an earlier attempt finished.

use super::context::{CURRENT_ITEM, JobContext, is_recoverable};
use super::error::{Directive, JobResult, describe, fatal};
use super::host::EndedStep;
use super::payload::{self, Location, Payload};
use crate::base::fidelity::{Equality, EqualityOf};
use crate::workflow::types::{Progress, limits};

/// The checkpoint of a `track` step that has ended. The JSON of its value follows, if it gave one.
const DONE: &[u8] = b"done";

impl JobContext {
    /// The total that this attempt has set, and the steps that it has counted.
    pub fn progress(&self) -> Progress {
        self.tracking.lock().progress
    }

    /// Tells the monitor how many steps the job has in all.
    pub fn total_steps(&self, total: u64) {
        let mut tracking = self.tracking.lock();
        if tracking.progress.total.replace(total) != Some(total) {
            self.host.clone().set_total(total);
        }
    }

    /// Runs one step and stores its value. If an earlier attempt finished the step, it gives the stored
    /// value instead. Each step of a job has its own name.
    ///
    /// It gives `None` if the step gave a [recoverable](crate::Job::recoverable) error. A value that cannot
    /// be stored or read back is a [`fatal`] error.
    pub async fn track<T: Payload>(
        &self,
        step: &str,
        work: impl Future<Output = JobResult<T>>,
    ) -> JobResult<Option<T>> {
        let location = self.location(step);
        if let Some(json) = self.begin(step).await?.strip_prefix(DONE) {
            let value = (!json.is_empty()).then(|| location.decode(json));
            return value.transpose().map_err(fatal);
        }
        let (value, error) = match self.recover(work.await)? {
            Ok(value) => (Some(value), None),
            Err(error) => (None, Some(error)),
        };
        let encode = |value| location.encode(value, Equality::UNKNOWN, limits::PAYLOAD);
        let json = value.as_ref().map(encode).transpose().map_err(fatal)?;
        let checkpoint = [DONE, &json.unwrap_or_default()].concat();
        self.count(step, (b"", &checkpoint), None, error).await?;
        Ok(value)
    }

    /// Runs `work` on each item as a step, one at a time and in the order of their keys, from past
    /// the last key that an earlier attempt finished. Items that share a key are a [`fatal`] error.
    ///
    /// Once the job [is cancelled](Self::is_cancelled), it records the item in flight and then fails.
    pub fn track_each<T, K, F>(
        &self,
        step: &str,
        items: impl IntoIterator<Item = T>,
        mut key: impl FnMut(&T) -> K,
        mut work: impl FnMut(T) -> F,
    ) -> impl Future<Output = JobResult>
    where
        K: Ord + Payload,
        F: Future<Output = JobResult>,
    {
        let mut items: Vec<_> = items.into_iter().map(|item| (key(&item), item)).collect();
        items.sort_by(|a, b| a.0.cmp(&b.0));
        async move {
            let location = self.location(step);
            let encode = |key: &K| {
                let json = location.encode(key, EqualityOf::<K>::EQUALITY, limits::NAME);
                json.map_err(fatal)
            };
            if let Some(pair) = items.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(fatal(anyhow::anyhow!(
                    "two items of the step {step:?} have the key {}, so a retry could not tell which is done; \
                     add the item's id to the key",
                    String::from_utf8_lossy(&encode(&pair[0].0)?)
                )));
            }
            let mut checkpoint = self.begin(step).await?;
            let reached: Option<K> = match &checkpoint[..] {
                [] => None,
                json => Some(location.decode(json).map_err(fatal)?),
            };
            items.retain(|(key, _)| reached.as_ref().is_none_or(|reached| key > reached));
            for (key, item) in items {
                let key = encode(&key)?;
                self.check_cancelled()?;
                let digest = item_digest(step, &key);
                let working = CURRENT_ITEM.sync_scope(digest, || work(item));
                let error = self
                    .recover(CURRENT_ITEM.scope(digest, working).await)?
                    .err();
                self.count(step, (&checkpoint, &key), Some(&key), error)
                    .await?;
                checkpoint = key;
            }
            Ok(())
        }
    }

    fn location<'a>(&'a self, step: &'a str) -> Location<'a> {
        let identity = self.host.identity();
        Location {
            workflow: identity.workflow,
            run: Some(identity.run),
            field: step,
        }
    }

    /// Gives the step's checkpoint, which is empty if it has none.
    async fn begin(&self, step: &str) -> JobResult<Vec<u8>> {
        payload::check_name(step, "a step's name").map_err(fatal)?;
        if !self.tracking.lock().steps.insert(step.to_owned()) {
            return Err(fatal(anyhow::anyhow!(
                "the step {step:?} is tracked twice; give each step its own name, or use `track_each`"
            )));
        }
        let checkpoint = self.host.checkpoint(step).await?;
        self.check_cancelled()?;
        Ok(checkpoint)
    }

    /// A step's value, or the message of its recoverable error. Any other error ends the attempt, and so
    /// does any error of a cancelled job, since the cancellation may be its cause.
    fn recover<T>(&self, result: JobResult<T>) -> JobResult<Result<T, String>> {
        match result {
            Ok(value) => Ok(Ok(value)),
            Err(error) if Directive::of(&error).is_some() || self.is_cancelled() => Err(error),
            Err(error) if is_recoverable(&error) => Ok(Err(describe(&error))),
            Err(error) => Err(error),
        }
    }

    /// Counts a step as a success or, if it has an `error`, as a failure.
    async fn count(
        &self,
        name: &str,
        (from, to): (&[u8], &[u8]),
        item: Option<&[u8]>,
        error: Option<String>,
    ) -> JobResult {
        let (failed, total) = (u64::from(error.is_some()), self.progress().total);
        let step = EndedStep {
            name,
            from,
            to,
            item,
            error,
            total,
        };
        self.host.record(step).await?;
        let progress = &mut self.tracking.lock().progress;
        let (successes, failures) = (progress.successes + 1 - failed, progress.failures + failed);
        *progress = Progress::new(progress.total, successes, failures);
        Ok(())
    }

    fn check_cancelled(&self) -> JobResult {
        if self.is_cancelled() {
            return Err(Directive::Cancelled.into());
        }
        Ok(())
    }
}

/// A digest keeps an idempotency key short and fit for an HTTP header, whatever the item's key is.
fn item_digest(step: &str, key: &[u8]) -> sha1_smol::Digest {
    let mut sha = sha1_smol::Sha1::from(step);
    // JSON never holds a zero byte, so no other step and key give the same bytes.
    sha.update(&[0]);
    sha.update(key);
    sha.digest()
}
