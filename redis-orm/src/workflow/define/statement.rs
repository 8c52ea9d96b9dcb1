//! What the code that `workflow!` writes for each statement calls.

use std::fmt;
use std::marker::PhantomData;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::blank::JobOptions;
use super::context::JobContext;
use super::error::{JobResult, fatal};
use super::function::NoState;
use super::inputs::{Input, Values};
use super::job::Job;
use super::output::{JobOutput, Plain, Shape};
use super::payload::{Payload, check_name};
use super::waiting::{Awaited, Deadline, NewChild};
use crate::base::fidelity::{Equality, EqualityOf};
use crate::workflow::types::limits;
use crate::{Error, Result};

/// How generated code names a job's type. Every use is the same question to rustc, so a type that
/// is not a job is reported once.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    label = "a workflow can only run jobs",
    note = "add `impl Job for {Self}`"
)]
pub trait Runnable {
    /// [`Job::Output`].
    type Output: Payload + 'static;

    /// What reads that output.
    type Shape: Shape<Value = Self::Output>;

    /// What it takes of its workflow's state.
    type State: ?Sized;

    /// The options on a `#[job]` function.
    const OPTIONS: JobOptions;

    /// The work of running the job.
    fn work<'a>(
        self,
        state: &'a Self::State,
        equality: Equality<Self::Output>,
        arguments: &Arguments<'a>,
    ) -> JobResult<Work<'a>>;

    /// For a `wait`, a `sleep` or a `start`, what is known of it without evaluating its statement.
    fn awaited<'a>(_: Equality<Self::Output>, _: &Arguments<'a>) -> Work<'a> {
        Work::Skip
    }
}

#[diagnostic::do_not_recommend]
impl<J: Job> Runnable for J {
    type Output = J::Output;
    type Shape = Plain<J>;
    type State = NoState;

    const OPTIONS: JobOptions = JobOptions::NONE;

    fn work<'a>(
        self,
        _: &NoState,
        equality: Equality<J::Output>,
        arguments: &Arguments<'a>,
    ) -> JobResult<Work<'a>> {
        let cx = arguments.cx;
        Ok(arguments.perform(async move { cx.perform(self).await }, equality))
    }
}

/// What a statement's expressions may draw on. Stored data that cannot be read is fatal, since a
/// retry would read the same.
#[derive(Debug, Clone, Copy)]
pub struct Arguments<'a> {
    pub(crate) values: &'a Values,
    pub(crate) job: &'a str,
    /// The item to run, once a fan-out's items are stored.
    pub(crate) item: Option<&'a [u8]>,
    pub(crate) cx: &'a JobContext,
    /// The worker asks only what the statement awaits, so no expression is to be evaluated.
    pub only_awaited: bool,
}

/// What the worker must do for a statement, once its expressions are evaluated.
pub enum Work<'a> {
    /// Run this job, which gives its encoded output.
    Perform(BoxFuture<'a, JobResult<Vec<u8>>>),
    /// Do this work under this key of the job's limit.
    Keyed(String, Box<Self>),
    /// Store these items.
    FanOut(Vec<Vec<u8>>),
    /// Look at what the statement awaits.
    Await(Awaited<'a>),
    /// Begin to wait, until then or else for ever.
    Until(Option<Deadline>),
    /// Create this child.
    Start(NewChild),
    /// The condition is false.
    Skip,
}

impl fmt::Debug for Work<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Work")
    }
}

/// The text of a limit's key.
pub fn limit_key(key: &dyn fmt::Display) -> String {
    key.to_string()
}

/// Encoded items, and their type.
#[derive(Debug)]
pub struct Items<T>(Vec<Vec<u8>>, PhantomData<T>);

/// Finds the `==` of a fan-out's items, whose type is inferred and so cannot be named by the macro.
#[derive(Debug)]
pub struct ItemType<T>(PhantomData<T>);

impl<T: PartialEq> ItemType<T> {
    /// The type's own `==`. Rust prefers an inherent method whose bounds hold to a trait's.
    pub fn __equality(&self) -> Equality<T> {
        EqualityOf::<T>::EQUALITY
    }
}

/// What `ItemType` gives for items without `PartialEq`.
pub trait NoItemEquality<T> {
    /// No `==`.
    fn __equality(&self) -> Equality<T> {
        Equality::UNKNOWN
    }
}

impl<T> NoItemEquality<T> for ItemType<T> {}

impl<'a> Arguments<'a> {
    /// A copy of an input.
    pub fn input<T>(&self, input: &Input<T>) -> JobResult<T> {
        self.values.input(input).map_err(fatal)
    }

    /// A copy of an earlier job's output.
    pub fn output<W, T, S>(&self, output: JobOutput<W, T, S>) -> JobResult<T> {
        let (values, location) = (self.values, self.values.location(output.job));
        let jobs = &values.definition.graph.jobs;
        let (_, outcome) = (values.outputs.iter())
            .find(|(position, _)| jobs[*position].name == output.job)
            .ok_or_else(|| fatal(location.unreadable("it is missing")))?;
        (output.read)(outcome).map_err(|error| fatal(location.unreadable(error)))
    }

    /// The work of awaiting `job` and encoding its output.
    pub(super) fn perform<T: Payload + 'static>(
        &self,
        job: impl Future<Output = JobResult<T>> + Send + 'a,
        equality: Equality<T>,
    ) -> Work<'a> {
        let location = self.values.location(self.job);
        let encode = move |output: JobResult<T>| {
            location
                .encode(&output?, equality, limits::PAYLOAD)
                .map_err(fatal)
        };
        Work::Perform(Box::pin(job.map(encode)))
    }

    /// The work of a job under this key of its limit, in place of any key that the work has.
    pub fn keyed(&self, key: String, work: JobResult<Work<'a>>) -> JobResult<Work<'a>> {
        check_name(&key, "a limit's key").map_err(fatal)?;
        Ok(match work? {
            Work::Keyed(_, work) => Work::Keyed(key, work),
            work => Work::Keyed(key, Box::new(work)),
        })
    }

    /// The work of a job under this key of the header's limit, unless its function has a limit of its own.
    pub fn keyed_by_default(&self, key: String, work: JobResult<Work<'a>>) -> JobResult<Work<'a>> {
        match work? {
            work @ Work::Keyed(..) => Ok(work),
            work => self.keyed(key, Ok(work)),
        }
    }

    /// The work of a statement with `if`.
    pub fn when(
        &self,
        condition: bool,
        job: impl FnOnce() -> JobResult<Work<'a>>,
    ) -> JobResult<Work<'a>> {
        if condition { job() } else { Ok(Work::Skip) }
    }

    /// Lists the items the first time, and runs one of them each time after.
    ///
    /// `equality` comes last so that rustc has inferred the items' type when it checks that closure.
    pub fn each<T: Payload>(
        &self,
        items: impl FnOnce(Equality<T>) -> JobResult<Items<T>>,
        job: impl FnOnce(T) -> JobResult<Work<'a>>,
        equality: impl FnOnce(ItemType<T>) -> Equality<T>,
    ) -> JobResult<Work<'a>> {
        match self.item {
            Some(json) => job(self.values.location(self.job).decode(json).map_err(fatal)?),
            None => Ok(Work::FanOut(items(equality(ItemType(PhantomData)))?.0)),
        }
    }

    /// Encodes the items of a `for`.
    pub fn items<T: Payload>(
        &self,
        items: impl IntoIterator<Item = T>,
        equality: Equality<T>,
    ) -> JobResult<Items<T>> {
        let (location, mut bytes) = (self.values.location(self.job), 0);
        let what = |unit| format!("the fan-out `{}`, in {unit},", self.job);
        let encoded = items.into_iter().enumerate().map(|(position, item)| {
            Error::check_size(position + 1, limits::FAN_OUT, || what("items"))?;
            let json = location.encode(&item, equality, limits::PAYLOAD)?;
            bytes += json.len();
            Error::check_size(bytes, limits::FAN_OUT_BYTES, || what("bytes"))?;
            Ok(json)
        });
        let encoded = encoded.collect::<Result<_>>().map_err(fatal)?;
        Ok(Items(encoded, PhantomData))
    }
}
