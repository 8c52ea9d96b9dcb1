//! The statements `wait`, `sleep` and `start`, as jobs of the library's own.
//!
//! Each takes several attempts. Its expressions are evaluated only until one of them has begun to wait, since they
//! may give something else later.

use std::fmt;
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

/// Says whether some JSON can be read as a signal.
pub(crate) type Check = fn(&[u8]) -> serde_json::Result<()>;

/// Turns what a child's `output` job left into the JSON of its parent's statement.
pub(crate) type Convert<'a> = dyn Fn(&Outcome) -> Result<Vec<u8>> + Send + Sync + 'a;

/// What a statement awaits.
pub enum Awaited<'a> {
    /// It is a `sleep`.
    Time,
    /// It is a `wait`.
    Signal(Check),
    /// It is a `start`.
    Child(Box<Convert<'a>>),
}

impl fmt::Debug for Awaited<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Awaited")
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

#[diagnostic::do_not_recommend]
impl Runnable for Deadline {
    type Output = ();
    type Shape = Plain<Self>;
    type State = NoState;

    const OPTIONS: JobOptions = JobOptions::NONE;

    fn work<'a>(self, _: &NoState, _: Equality<()>, _: &Arguments<'a>) -> JobResult<Work<'a>> {
        Ok(Work::Until(Some(self)))
    }

    fn awaited<'a>(_: Equality<()>, _: &Arguments<'a>) -> Work<'a> {
        Work::Await(Awaited::Time)
    }
}

/// Tells whether `T` can be stored. Rust prefers an inherent constant whose bounds hold to a trait's.
#[derive(Debug)]
pub struct Probe<T>(PhantomData<T>);

impl<T: Payload> Probe<T> {
    /// It can.
    pub const IS_PAYLOAD: bool = true;
}

/// What a `Probe` gives for any other type.
pub trait NoPayload {
    /// It cannot.
    const IS_PAYLOAD: bool = false;
}

impl<T> NoPayload for Probe<T> {}

/// What a `Probe` gave.
#[derive(Debug)]
pub struct Probed<const IS_PAYLOAD: bool>;

/// How generated code names the job of `wait T`. If `T` cannot be stored no impl applies, so rustc reports that once
/// and knows no type to say more about.
#[diagnostic::on_unimplemented(
    message = "`{T}` cannot be stored in a run",
    label = "a signal is stored as JSON",
    note = "use an owned type with `#[derive(serde::Serialize, serde::Deserialize)]`"
)]
pub trait Awaitable<T> {
    /// That job.
    type Job;
}

#[diagnostic::do_not_recommend]
impl<T> Awaitable<T> for Probed<true> {
    type Job = Wait<T>;
}

/// How generated code names the job of `start W`, by way of the output of `W`. If that is no workflow, it has none,
/// with the same effect.
pub trait Startable<W> {
    /// That job.
    type Job;

    /// The job that starts a child with these inputs.
    fn job(inputs: W) -> Self::Job;
}

impl<Output, W> Startable<W> for Output {
    type Job = Child<W>;

    fn job(inputs: W) -> Child<W> {
        Child(inputs)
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

#[diagnostic::do_not_recommend]
impl<T: Payload + 'static> Runnable for Wait<T> {
    type Output = T;
    type Shape = Plain<Self>;
    type State = NoState;

    const OPTIONS: JobOptions = JobOptions::NONE;

    fn work<'a>(self, _: &NoState, _: Equality<T>, _: &Arguments<'a>) -> JobResult<Work<'a>> {
        Ok(Work::Until(self.0.map(Deadline::After)))
    }

    fn awaited<'a>(_: Equality<T>, _: &Arguments<'a>) -> Work<'a> {
        Work::Await(Awaited::Signal(|json| payload::read::<T>(json).map(drop)))
    }
}

/// The job of `start W { … }`, with the child's inputs.
#[derive(Debug)]
pub struct Child<W>(W);

/// A child that is ready to be stored.
pub struct NewChild {
    pub(crate) declaration: fn(&Db) -> Result<&'static Declaration>,
    pub(crate) run: NewRun,
}

impl fmt::Debug for NewChild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NewChild")
    }
}

#[diagnostic::do_not_recommend]
impl<W: Workflow<Output: Payload + 'static>> Runnable for Child<W> {
    type Output = W::Output;
    type Shape = Plain<Self>;
    type State = NoState;

    const OPTIONS: JobOptions = JobOptions::NONE;

    fn work<'a>(
        self,
        _: &NoState,
        _: Equality<W::Output>,
        _: &Arguments<'a>,
    ) -> JobResult<Work<'a>> {
        Ok(Work::Start(NewChild {
            declaration: Declaration::of::<W>,
            run: NewRun::of(&self.0).map_err(fatal)?,
        }))
    }

    fn awaited<'a>(equality: Equality<W::Output>, arguments: &Arguments<'a>) -> Work<'a> {
        let location = arguments.values.location(arguments.job);
        Work::Await(Awaited::Child(Box::new(move |outcome| {
            let output = (W::OUTPUT.read)(outcome).map_err(|error| location.unreadable(error))?;
            location.encode(&output, equality, limits::PAYLOAD)
        })))
    }
}
