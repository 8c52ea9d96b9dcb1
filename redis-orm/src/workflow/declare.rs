//! What `workflow!` implements, and what its code calls.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::value::RawValue;

use super::graph::Definition;
use super::output::{Outcome, Plain, Shape};
use super::payload::{self, Location};
use super::{Job, JobContext, JobOutput, JobResult, Payload, RunId, WorkflowGraph, fatal, limits};
use crate::base::fidelity::{Equality, EqualityOf};
use crate::{Db, Error, Result};

/// A job graph, declared by [`workflow!`](crate::workflow!). A value of the type is one run's inputs.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a workflow",
    note = "declare one with `workflow! {{ … }}`"
)]
pub trait Workflow: Sized + 'static {
    /// Its jobs and how they are wired.
    fn graph() -> &'static WorkflowGraph {
        &Self::__declaration().definition.graph
    }

    /// Its graph as a Mermaid flowchart.
    fn mermaid() -> String {
        Self::graph().mermaid()
    }

    #[doc(hidden)]
    fn __declaration() -> &'static Declaration;

    #[doc(hidden)]
    fn __write(&self, inputs: &mut InputWriter<'_>) -> Result<()>;

    #[doc(hidden)]
    fn __read(values: &Values) -> Result<Self>;
}

/// What `workflow!` knows of a workflow: its graph, and what is not stored with that.
#[derive(Debug)]
pub struct Declaration {
    pub(super) definition: Arc<Definition>,
    /// For each input, whether a run may lack it.
    pub(super) optional_inputs: Vec<bool>,
    /// Its header sets no `name`.
    has_default_name: bool,
}

impl Declaration {
    /// `optional_inputs` has an element for each of the graph's inputs.
    pub fn new(graph: WorkflowGraph, optional_inputs: Vec<bool>, has_default_name: bool) -> Self {
        Self {
            definition: Definition::new(graph),
            optional_inputs,
            has_default_name,
        }
    }

    /// The declaration of `W`, unless another type has its default name in `db`.
    pub(super) fn of<W: Workflow>(db: &Db) -> Result<&'static Self> {
        let declaration = W::__declaration();
        if declaration.has_default_name {
            db.check_default_name::<W>("workflow", &declaration.definition.graph.name)?;
        }
        Ok(declaration)
    }
}

/// The state that a worker holds for the workflow `W`: the type after `with`, or else `()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the state of the workflow `{W}`",
    note = "register the type that follows `with` in its header, or `()` if there is none"
)]
pub trait StateOf<W>: Send + Sync + 'static {
    #[doc(hidden)]
    fn __build<'a>(&self, job: usize, arguments: &Arguments<'a>) -> JobResult<Step<'a>>;
}

/// How generated code names a job's type. Every use is the same question to rustc, so a type that
/// is not a job is reported once.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a job",
    label = "a workflow can only run jobs",
    note = "add `impl Job for {Self}`"
)]
pub trait Runnable {
    /// [`Job::Output`].
    type Output;

    /// What reads that output.
    type Shape: Shape<Value = Self::Output>;

    /// The step that runs the job.
    fn step<'a>(
        self,
        equality: Equality<Self::Output>,
        arguments: &Arguments<'a>,
    ) -> JobResult<Step<'a>>;
}

#[diagnostic::do_not_recommend]
impl<J: Job> Runnable for J {
    type Output = J::Output;
    type Shape = Plain<J>;

    fn step<'a>(
        self,
        equality: Equality<J::Output>,
        arguments: &Arguments<'a>,
    ) -> JobResult<Step<'a>> {
        let (cx, location) = (arguments.cx, arguments.values.location(arguments.job));
        Ok(Step::Perform(Box::pin(async move {
            let output = cx.perform(self).await?;
            location
                .encode(&output, equality, limits::PAYLOAD)
                .map_err(fatal)
        })))
    }
}

/// One input. Only `new` asks for serde, so a type that lacks it is reported once.
#[derive(Debug)]
pub struct Input<T> {
    name: &'static str,
    equality: Equality<T>,
    write: fn(&mut Vec<u8>, &T, Equality<T>) -> serde_json::Result<()>,
    read: fn(&[u8]) -> serde_json::Result<T>,
}

impl Input<()> {
    /// The input with this name and type.
    pub const fn new<T: Payload>(name: &'static str, equality: Equality<T>) -> Input<T> {
        Input {
            name,
            equality,
            write: T::__write,
            read: T::__read,
        }
    }
}

impl<T> Input<T> {
    /// Its value in a run that began before the input was added, if its type has one, as `Option` does.
    fn when_missing(&self) -> Option<T> {
        (self.read)(b"null").ok()
    }

    /// Whether a run may lack it.
    pub fn is_optional(&self) -> bool {
        self.when_missing().is_some()
    }
}

/// Writes a run's inputs as one JSON object, and notes its link.
#[derive(Debug)]
pub struct InputWriter<'a> {
    workflow: &'a str,
    json: Vec<u8>,
    link: Option<String>,
}

/// A run that is ready to be stored.
pub(super) struct NewRun {
    pub(super) input: Vec<u8>,
    pub(super) link: Option<String>,
}

impl NewRun {
    pub(super) fn of<W: Workflow>(inputs: &W) -> Result<Self> {
        let mut writer = InputWriter::new(W::graph());
        inputs.__write(&mut writer)?;
        writer.finish()
    }
}

impl<'a> InputWriter<'a> {
    pub(super) fn new(graph: &'a WorkflowGraph) -> Self {
        let mut json = Vec::with_capacity(32);
        json.push(b'{');
        Self {
            workflow: &graph.name,
            json,
            link: None,
        }
    }

    /// Adds one input.
    pub fn input<T>(&mut self, input: &Input<T>, value: &T) -> Result<()> {
        self.add(input.name, |json| {
            (input.write)(json, value, input.equality)
        })
    }

    pub(super) fn add(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut Vec<u8>) -> serde_json::Result<()>,
    ) -> Result<()> {
        if self.json.len() > 1 {
            self.json.push(b',');
        }
        let location = Location {
            workflow: self.workflow,
            run: None,
            field: name,
        };
        let written = serde_json::to_writer(&mut self.json, name).and_then(|()| {
            self.json.push(b':');
            write(&mut self.json)
        });
        written.map_err(|error| location.unwritable(error))
    }

    /// Sets the id of the linked entity.
    pub fn link(&mut self, id: impl fmt::Display) {
        self.link = Some(id.to_string());
    }

    pub(super) fn finish(mut self) -> Result<NewRun> {
        self.json.push(b'}');
        Error::check_size(self.json.len(), limits::PAYLOAD, || {
            format!("the JSON of the inputs of {}", self.workflow)
        })?;
        payload::check_name(self.link.as_deref().unwrap_or_default(), "a link's id")?;
        Ok(NewRun {
            input: self.json,
            link: self.link,
        })
    }
}

/// The inputs and outputs that one job uses. Each is decoded only where an expression names it.
#[derive(Debug)]
pub struct Values {
    definition: Arc<Definition>,
    run: RunId,
    inputs: BTreeMap<String, Box<RawValue>>,
    /// By the position of their jobs.
    pub(super) outputs: Vec<(usize, Outcome)>,
}

impl Values {
    pub(super) fn new(
        definition: Arc<Definition>,
        run: RunId,
        input: Option<&[u8]>,
    ) -> Result<Self> {
        let mut values = Self {
            definition,
            run,
            inputs: BTreeMap::new(),
            outputs: Vec::new(),
        };
        if let Some(input) = input {
            values.inputs = values.location("inputs").decode(input)?;
        }
        Ok(values)
    }

    /// Decodes one input.
    pub fn input<T>(&self, input: &Input<T>) -> Result<T> {
        let (location, json) = (self.location(input.name), self.inputs.get(input.name));
        let Some(json) = json else {
            return input
                .when_missing()
                .ok_or_else(|| location.unreadable("it is missing"));
        };
        (input.read)(json.get().as_bytes()).map_err(|error| location.unreadable(error))
    }

    fn location<'a>(&'a self, field: &'a str) -> Location<'a> {
        Location {
            workflow: &self.definition.graph.name,
            run: Some(self.run),
            field,
        }
    }
}

/// What a statement's expressions may draw on. Stored data that cannot be read is fatal, since a
/// retry would read the same.
#[derive(Debug)]
pub struct Arguments<'a> {
    pub(super) values: &'a Values,
    pub(super) job: &'a str,
    /// The item to run, once a fan-out's items are stored.
    pub(super) item: Option<&'a [u8]>,
    pub(super) cx: &'a JobContext,
}

/// What a statement comes to.
pub enum Step<'a> {
    /// Run this job, which gives its encoded output.
    Perform(BoxFuture<'a, JobResult<Vec<u8>>>),
    /// Store these items.
    FanOut(Vec<Vec<u8>>),
    /// The condition is false.
    Skip,
}

impl fmt::Debug for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Step")
    }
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

/// What [`ItemType`] gives for items without `PartialEq`.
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
    pub fn output<W, T>(&self, output: JobOutput<W, T>) -> JobResult<T> {
        let (values, location) = (self.values, self.values.location(output.job));
        let jobs = &values.definition.graph.jobs;
        let (_, outcome) = (values.outputs.iter())
            .find(|(position, _)| jobs[*position].name == output.job)
            .ok_or_else(|| fatal(location.unreadable("it is missing")))?;
        (output.read)(outcome).map_err(|error| fatal(location.unreadable(error)))
    }

    /// The step of a statement with `if`.
    pub fn when(
        &self,
        condition: bool,
        job: impl FnOnce() -> JobResult<Step<'a>>,
    ) -> JobResult<Step<'a>> {
        if condition { job() } else { Ok(Step::Skip) }
    }

    /// Lists the items the first time, and runs one of them each time after.
    ///
    /// `equality` comes last so that rustc has inferred the items' type when it checks that closure.
    pub fn each<T: Payload>(
        &self,
        items: impl FnOnce(Equality<T>) -> JobResult<Items<T>>,
        job: impl FnOnce(T) -> JobResult<Step<'a>>,
        equality: impl FnOnce(ItemType<T>) -> Equality<T>,
    ) -> JobResult<Step<'a>> {
        match self.item {
            Some(json) => job(self.values.location(self.job).decode(json).map_err(fatal)?),
            None => Ok(Step::FanOut(items(equality(ItemType(PhantomData)))?.0)),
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
