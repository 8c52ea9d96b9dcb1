//! From what a job left in its run to the typed value that later jobs and callers see.

use std::fmt;
use std::marker::PhantomData;

use serde::de::Error as _;

use super::error::JobFailure;
use super::payload;
use super::statement::Runnable;

/// How a job, or one of its items, ended.
#[derive(Debug)]
pub enum Outcome {
    /// It succeeded, with this JSON.
    Value(Vec<u8>),
    /// Its `if` was false.
    Skipped,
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

/// With `for`.
#[derive(Debug)]
pub struct Each<S>(PhantomData<S>);

fn other_shape() -> serde_json::Error {
    serde_json::Error::custom("the run stored it with another `if`, `for` or `allow_failure`")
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

impl<S: Shape> Shape for Each<S> {
    type Value = Vec<S::Value>;

    fn read(outcome: &Outcome) -> serde_json::Result<Self::Value> {
        match outcome {
            Outcome::Items(items) => items.iter().map(S::read).collect(),
            _ => Err(other_shape()),
        }
    }
}

/// Names a job of the workflow `W`, whose output is a `T`. `workflow!` declares one for each job,
/// such as `Notification::SCORE`.
pub struct JobOutput<W, T> {
    pub(crate) job: &'static str,
    pub(crate) read: fn(&Outcome) -> serde_json::Result<T>,
    workflow: PhantomData<fn() -> W>,
}

impl<W, T> JobOutput<W, T> {
    #[doc(hidden)]
    pub const fn new<S: Shape<Value = T>>(job: &'static str) -> Self {
        Self {
            job,
            read: S::read,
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
        workflow: PhantomData,
    };
}

impl<W, T> Clone for JobOutput<W, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<W, T> Copy for JobOutput<W, T> {}

impl<W, T> AsRef<str> for JobOutput<W, T> {
    fn as_ref(&self) -> &str {
        self.job
    }
}

impl<W, T> fmt::Debug for JobOutput<W, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("JobOutput").field(&self.job).finish()
    }
}
