//! A start that has yet to be made, and its options.

use std::fmt::{self, Display};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::create;
use super::run::Run;
use crate::workflow::define::{Declaration, Definition, NewRun, Workflow, check_name};
use crate::workflow::store::{Begin, StartOptions, Store};
use crate::workflow::types::RunLink;
use crate::{Db, Error, Result};

/// A future that creates a run, and takes options before it is first polled.
///
/// ```no_run
/// # use redis_orm::prelude::*;
/// # use std::time::Duration;
/// # struct Nudge;
/// # impl Job for Nudge { type Output = (); async fn perform(self, _: &JobContext) -> JobResult { Ok(()) } }
/// workflow! { Remind(user: u64); run Nudge; }
///
/// # async fn example(db: Db) -> redis_orm::Result<()> {
/// let later = Duration::from_secs(600);
/// let run = db.start(Remind { user: 7 }).after(later).priority(3).link("Org", "acme").await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing is started until this is awaited"]
pub struct Start<W> {
    /// It is taken at the first poll, as are the options.
    run: Option<(Db, Result<NewRun>)>,
    /// With these at hand the impls need no bound, so starting what is not a workflow is one compile error.
    declaration: fn(&Db) -> Result<&'static Declaration>,
    span: fn(&'static str) -> tracing::Span,
    options: StartOptions,
    /// The key and the wait.
    debounce: Option<(String, Duration)>,
    creating: Option<BoxFuture<'static, Result<Run<W>>>>,
}

impl<W> Start<W> {
    pub(super) fn new(db: &Db, inputs: &W, options: StartOptions) -> Self
    where
        W: Workflow,
    {
        Self {
            run: Some((db.clone(), NewRun::of(inputs))),
            declaration: Declaration::of::<W>,
            span: span::<W>,
            options,
            debounce: None,
            creating: None,
        }
    }

    /// The first jobs wait until `time`, by the server's clock. A time after the year 9999 is refused.
    pub fn at(mut self, time: impl Into<SystemTime>) -> Self {
        self.options.begin = Begin::At(time.into());
        self
    }

    /// The first jobs wait for this long after the run is stored.
    pub fn after(mut self, wait: Duration) -> Self {
        self.options.begin = Begin::After(wait);
        self
    }

    /// Runs once things have been quiet for `wait`. Until the run with this key has begun, a further start
    /// replaces its inputs and links and moves its time, to at most ten waits after the first. Afterwards it makes a
    /// new run. It cannot be used with `start_once`, `prepare`, `at` or `after`.
    pub fn debounce(mut self, key: impl Display, wait: Duration) -> Self {
        self.debounce = Some((key.to_string(), wait));
        self
    }

    /// Within their queues, the run's jobs go ahead of those with a lower priority. The default is 0.
    pub fn priority(mut self, priority: i8) -> Self {
        self.options.priority = priority;
        self
    }

    /// Keeps the run for this long after it ends, in place of its workflow's `ttl` and `failed_ttl`.
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.options.ttl = Some(ttl);
        self
    }

    /// Ties the run to one more entity, by which [`Runs::link`](crate::Runs::link) finds it. A run has up to 16.
    pub fn link(mut self, label: &str, id: impl Display) -> Self {
        let link = RunLink {
            label: label.to_owned(),
            id: id.to_string(),
        };
        if let Some((_, result)) = &mut self.run
            && let Ok(run) = result
            && let Err(error) = run.add_link(link)
        {
            *result = Err(error);
        }
        self
    }

    pub(crate) fn has_key(&self) -> bool {
        self.options.once.is_some() || self.debounce.is_some()
    }

    /// Takes what is to be stored, and checks it.
    pub(super) fn settle(&mut self) -> Result<Settled> {
        let (db, run) = self.run.take().ok_or_else(|| Error::Refused {
            reason: "this start has been awaited already".to_owned(),
        })?;
        let mut options = std::mem::take(&mut self.options);
        if let Some((key, wait)) = self.debounce.take() {
            options = options.debounced(key, wait)?;
        }
        if let Some(key) = &options.once {
            check_name(key, "a `start_once` or `debounce` key")?;
        }
        let definition = &(self.declaration)(&db)?.definition;
        Ok(Settled {
            db,
            definition,
            run: run?,
            options,
        })
    }
}

/// A start that takes no more options.
pub(super) struct Settled {
    pub(super) db: Db,
    pub(super) definition: &'static Arc<Definition>,
    pub(super) run: NewRun,
    pub(super) options: StartOptions,
}

impl<W: 'static> Future for Start<W> {
    type Output = Result<Run<W>>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if self.creating.is_none() {
            let settled = self.settle();
            let creating = async move {
                let Settled {
                    db,
                    definition,
                    run,
                    options,
                } = settled?;
                create::one(Store::open(&db).await?, definition, run, &options).await
            };
            self.creating = Some(Box::pin(creating.instrument((self.span)("start"))));
        }
        let creating = self
            .creating
            .as_mut()
            .expect("it was set at the first poll");
        creating.as_mut().poll(cx)
    }
}

impl<W> fmt::Debug for Start<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Start")
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}

pub(super) fn span<W: Workflow>(action: &'static str) -> tracing::Span {
    tracing::debug_span!("workflow", action, workflow = W::graph().name)
}
