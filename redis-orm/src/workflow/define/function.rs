//! What the code that `#[job]` writes for a function calls.

use super::context::JobContext;
use super::error::{JobError, JobResult};
use super::statement::{Arguments, Runnable, Work};
use crate::base::fidelity::Equality;

/// What a `#[job]` function may return.
#[diagnostic::on_unimplemented(
    message = "a job cannot return `{Self}`",
    label = "a job returns a `Result` whose error converts to `JobError`",
    note = "write `-> JobResult<T>`"
)]
pub trait Returned {
    /// The job's output.
    type Value;

    /// Converts the error.
    fn into_result(self) -> JobResult<Self::Value>;
}

#[diagnostic::do_not_recommend]
impl<T, E: Into<JobError>> Returned for Result<T, E> {
    type Value = T;

    fn into_result(self) -> JobResult<T> {
        self.map_err(Into::into)
    }
}

/// The state of a job that takes none.
#[derive(Debug)]
pub struct NoState;

/// A workflow's state, from which a job can take the state `Part`. Rustc infers `How`, which keeps the impls apart.
#[diagnostic::on_unimplemented(
    message = "this job's `#[state]` is `{Part}`, but the workflow's state is `{Self}`",
    label = "this job takes `&{Part}`",
    note = "add `with state: {Part}` to the header, or give the state that it has an `impl AsRef<{Part}>`"
)]
pub trait Gives<Part: ?Sized, How> {
    fn give(&self) -> &Part;
}

#[derive(Debug)]
pub enum Whole {}

#[derive(Debug)]
pub enum ByAsRef {}

#[derive(Debug)]
pub enum Nothing {}

#[diagnostic::do_not_recommend]
impl<S: ?Sized> Gives<S, Whole> for S {
    fn give(&self) -> &S {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<S: AsRef<Part> + ?Sized, Part: ?Sized> Gives<Part, ByAsRef> for S {
    fn give(&self) -> &Part {
        self.as_ref()
    }
}

#[diagnostic::do_not_recommend]
impl<S: ?Sized> Gives<NoState, Nothing> for S {
    fn give(&self) -> &NoState {
        &NoState
    }
}

/// What a job takes of its workflow's state.
pub fn state_of<Part: ?Sized, How, S: Gives<Part, How> + ?Sized>(state: &S) -> &Part {
    state.give()
}

impl<'a> Arguments<'a> {
    /// The value of a `#[context]` parameter.
    pub fn context(&self) -> &'a JobContext {
        self.cx
    }

    /// The work of awaiting `call`, which is a call of the function of the job `J`.
    pub fn call<J: Runnable, R: 'a>(
        &self,
        call: impl Future<Output = R> + Send + 'a,
        into_result: fn(R) -> JobResult<J::Output>,
        equality: Equality<J::Output>,
    ) -> JobResult<Work<'a>> {
        let cx = self.cx;
        let job = async move { into_result(cx.enter(|_| false, call).await) };
        Ok(self.perform(job, equality))
    }
}
