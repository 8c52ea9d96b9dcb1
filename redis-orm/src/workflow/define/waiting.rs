//! The statements `wait`, `sleep` and `start`, as jobs of the library's own.

use std::marker::PhantomData;
use std::time::{Duration, SystemTime};

use super::blank::JobOptions;
use super::error::{JobResult, fatal};
use super::function::NoState;
use super::inputs::NewRun;
use super::output::{Outcome, Plain};
use super::payload::{self, Payload};
use super::statement::{Arguments, Runnable, Work};
use super::workflow::{Declaration, Workflow};
use crate::base::fidelity::Equality;
use crate::base::sealed::Seal;
use crate::workflow::types::limits;
use crate::{Db, Result};

/// A value that a `wait` for an `S` takes, which is an `S`.
#[diagnostic::on_unimplemented(
    message = "this job's signal is `{S}`, not `{Self}`",
    label = "the wrong signal for this job",
    note = "name a `wait`, and send a value of the type that follows that word"
)]
pub trait SignalOf<S> {
    #[doc(hidden)]
    fn __write(&self, out: &mut Vec<u8>, equality: Equality<S>, _: Seal) -> serde_json::Result<()>;
}

#[diagnostic::do_not_recommend]
impl<S: Payload> SignalOf<S> for S {
    fn __write(&self, out: &mut Vec<u8>, equality: Equality<S>, _: Seal) -> serde_json::Result<()> {
        <S as Payload>::__write(out, self, equality)
    }
}

/// When a `sleep` ends. It is that statement's job.
#[derive(Debug, Clone, Copy)]
pub enum Deadline {
    /// At this time, by the server's clock.
    At(SystemTime),
    /// This long after a worker first reaches the statement.
    After(Duration),
}

impl Deadline {
    /// The end of `sleep until time`.
    pub fn at(time: impl Into<SystemTime>) -> Self {
        Self::At(time.into())
    }
}

impl Runnable for Deadline {
    type Output = ();
    type Shape = Plain<Self>;
    type State = NoState;

    const OPTIONS: JobOptions = JobOptions::NONE;

    fn work<'a>(self, _: &NoState, _: Equality<()>, _: &Arguments<'a>) -> JobResult<Work<'a>> {
        Ok(Work::Sleep(self))
    }
}

/// The job of `wait T`, with its time-out.
#[derive(Debug)]
pub struct Wait<T>(Option<Duration>, PhantomData<T>);

impl<T> Wait<T> {
    /// A wait for this long, or else for ever.
    pub fn new(timeout: Option<Duration>) -> Self {
        Self(timeout, PhantomData)
    }
}

/// What a worker needs of a `wait`.
#[derive(Debug)]
pub struct SignalWait {
    pub(crate) timeout: Option<Duration>,
    /// Whether some JSON can be read as the signal.
    pub(crate) check: fn(&[u8]) -> serde_json::Result<()>,
}

impl<T: Payload + 'static> Runnable for Wait<T> {
    type Output = T;
    type Shape = Plain<Self>;
    type State = NoState;

    const OPTIONS: JobOptions = JobOptions::NONE;

    fn work<'a>(self, _: &NoState, _: Equality<T>, _: &Arguments<'a>) -> JobResult<Work<'a>> {
        Ok(Work::Wait(SignalWait {
            timeout: self.0,
            check: |json| payload::read::<T>(json).map(drop),
        }))
    }
}

/// The job of `start W { … }`, with the child's inputs.
#[derive(Debug)]
pub struct Child<W>(pub W);

/// Turns what a child's `output` job left into the JSON of its parent's statement.
type Convert<'a> = dyn Fn(&Outcome) -> Result<Vec<u8>> + Send + Sync + 'a;

/// What a worker needs of a `start`.
pub struct ChildStart<'a> {
    pub(crate) declaration: fn(&Db) -> Result<&'static Declaration>,
    pub(crate) run: NewRun,
    /// The name of the child's `output` job, which is empty if it has none.
    pub(crate) output_job: &'static str,
    pub(crate) convert: Box<Convert<'a>>,
}

impl std::fmt::Debug for ChildStart<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ChildStart")
    }
}

impl<W: Workflow<Output: Payload + 'static>> Runnable for Child<W> {
    type Output = W::Output;
    type Shape = Plain<Self>;
    type State = NoState;

    const OPTIONS: JobOptions = JobOptions::NONE;

    fn work<'a>(
        self,
        _: &NoState,
        equality: Equality<W::Output>,
        arguments: &Arguments<'a>,
    ) -> JobResult<Work<'a>> {
        let location = arguments.values.location(arguments.job);
        let convert = move |outcome: &Outcome| {
            let output = (W::OUTPUT.read)(outcome).map_err(|error| location.unreadable(error))?;
            location.encode(&output, equality, limits::PAYLOAD)
        };
        Ok(Work::Start(Box::new(ChildStart {
            declaration: Declaration::of::<W>,
            run: NewRun::of(&self.0).map_err(fatal)?,
            output_job: W::OUTPUT.job,
            convert: Box::new(convert),
        })))
    }
}
