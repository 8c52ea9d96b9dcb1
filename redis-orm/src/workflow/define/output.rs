//! From what a job left in its run to the typed value that later jobs and callers see.

use std::fmt;
use std::marker::PhantomData;

use serde::de::Error as _;

use super::error::JobFailure;
use super::payload;
use super::statement::Runnable;
use crate::base::fidelity::Equality;

/// How a job, or one of its items, ended.
#[derive(Debug)]
pub enum Outcome {
    /// It succeeded, with this JSON.
    Value(Vec<u8>),
    /// Its `if` was false.
    Skipped,
    /// No signal came in time.
    TimedOut,
    /// It was allowed to fail, and did so with this message.
    Failed(String),
    /// It fanned out, and its items ended so.
    Items(Vec<Outcome>),
}

/// How a job's statement wraps its output: in an `Option` for `if`, a `Vec` for `for`, and so on.
pub trait Shape {
    /// The type that later jobs see.
    type Value;

    /// Decodes what the job left.
    fn read(outcome: &Outcome) -> serde_json::Result<Self::Value>;
}

/// A job's own output.
#[derive(Debug)]
pub struct Plain<J>(PhantomData<J>);

/// With `allow_failure`.
#[derive(Debug)]
pub struct Fallible<S>(PhantomData<S>);

/// With `if`.
#[derive(Debug)]
pub struct Maybe<S>(PhantomData<S>);

/// With `timeout`.
#[derive(Debug)]
pub struct Timed<S>(PhantomData<S>);

/// With `for`.
#[derive(Debug)]
pub struct Each<S>(PhantomData<S>);

fn other_shape() -> serde_json::Error {
    serde_json::Error::custom(
        "the run stored it with another `if`, `for`, `timeout` or `allow_failure`",
    )
}

impl<J: Runnable> Shape for Plain<J> {
    type Value = J::Output;

    fn read(outcome: &Outcome) -> serde_json::Result<J::Output> {
        match outcome {
            Outcome::Value(json) => payload::read(json),
            _ => Err(other_shape()),
        }
    }
}

impl<S: Shape> Shape for Fallible<S> {
    type Value = Result<S::Value, JobFailure>;

    fn read(outcome: &Outcome) -> serde_json::Result<Self::Value> {
        match outcome {
            Outcome::Failed(message) => Ok(Err(JobFailure {
                message: message.clone(),
            })),
            _ => S::read(outcome).map(Ok),
        }
    }
}

impl<S: Shape> Shape for Maybe<S> {
    type Value = Option<S::Value>;

    fn read(outcome: &Outcome) -> serde_json::Result<Self::Value> {
        match outcome {
            Outcome::Skipped => Ok(None),
            _ => S::read(outcome).map(Some),
        }
    }
}

impl<S: Shape> Shape for Timed<S> {
    type Value = Option<S::Value>;

    fn read(outcome: &Outcome) -> serde_json::Result<Self::Value> {
        match outcome {
            Outcome::TimedOut => Ok(None),
            _ => S::read(outcome).map(Some),
        }
    }
}

impl<S: Shape> Shape for Each<S> {
    type Value = Vec<S::Value>;

    fn read(outcome: &Outcome) -> serde_json::Result<Self::Value> {
        match outcome {
            Outcome::Items(items) => items.iter().map(S::read).collect(),
            _ => Err(other_shape()),
        }
    }
}

/// The signal of a job that is not a `wait`, and so takes none.
#[derive(Debug, Clone, Copy)]
pub enum NoSignal {}

/// Names a job of the workflow `W`, whose output is a `T`. If it is a `wait`, its signal is an `S`.
/// `workflow!` declares one for each job, such as `Notification::SCORE`.
pub struct JobOutput<W, T, S = NoSignal> {
    pub(crate) job: &'static str,
    pub(crate) read: fn(&Outcome) -> serde_json::Result<T>,
    pub(crate) signal_equality: Equality<S>,
    workflow: PhantomData<fn() -> W>,
}

impl<W, T> JobOutput<W, T> {
    #[doc(hidden)]
    pub const fn new<S: Shape<Value = T>>(job: &'static str) -> Self {
        Self {
            job,
            read: S::read,
            signal_equality: Equality::UNKNOWN,
            workflow: PhantomData,
        }
    }
}

impl<W, T, S> JobOutput<W, T, S> {
    /// The same job, with a signal of another type.
    #[doc(hidden)]
    pub const fn with_signal<U>(self, signal_equality: Equality<U>) -> JobOutput<W, T, U> {
        JobOutput {
            job: self.job,
            read: self.read,
            signal_equality,
            workflow: PhantomData,
        }
    }
}

impl<W> JobOutput<W, ()> {
    /// The output of a workflow that has no `output` statement. It names no job.
    #[doc(hidden)]
    pub const NONE: Self = Self {
        job: "",
        read: |_| Ok(()),
        signal_equality: Equality::UNKNOWN,
        workflow: PhantomData,
    };
}

impl<W, T, S> Clone for JobOutput<W, T, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W, T, S> Copy for JobOutput<W, T, S> {}

impl<W, T, S> AsRef<str> for JobOutput<W, T, S> {
    fn as_ref(&self) -> &str {
        self.job
    }
}

impl<W, T, S> fmt::Debug for JobOutput<W, T, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobOutput").field(&self.job).finish()
    }
}
