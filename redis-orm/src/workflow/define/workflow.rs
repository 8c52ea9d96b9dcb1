//! The traits that `workflow!` implements.
//!
//! Their hidden methods take types that are not part of the API, so nothing else can implement them.

use std::sync::Arc;

use super::definition::Definition;
use super::error::JobResult;
use super::inputs::{InputWriter, NewRun, Values};
use super::output::JobOutput;
use super::payload::check_name;
use super::statement::{Arguments, Work};
use crate::workflow::types::{Recurrence, RunId, WorkflowGraph};
use crate::{Db, Result};

/// A job graph, declared by [`workflow!`](crate::workflow!) or [`#[job]`](macro@crate::job). A value of the type is one run's inputs.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a workflow",
    label = "only a workflow can be started or registered",
    note = "put a job that is written by hand in one, as in `workflow! {{ pub Name(inputs…); run {Self} {{ … }}; }}`, \
            or write it as a function under `#[job]`"
)]
pub trait Workflow: Sized + 'static {
    /// What the job that its `output` statement names gives, or `()` if it has no such statement.
    type Output;

    /// Names that job, for [`Run::output`](crate::Run::output). With no such job, the output is there once the run has finished.
    const OUTPUT: JobOutput<Self, Self::Output>;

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

    /// The key of the limit of a job that comes after no other, unless only a worker can tell. It is empty if the limit has none.
    #[doc(hidden)]
    fn __limit_key(_job: usize, _values: &Values) -> JobResult<Option<String>> {
        Ok(None)
    }
}

/// What `workflow!` knows of a workflow: its graph, and what is not stored with that.
#[derive(Debug)]
pub struct Declaration {
    pub(crate) definition: Arc<Definition>,
    /// For each input, whether a run may lack it.
    pub(crate) optional_inputs: Vec<bool>,
    /// Its header sets no `name`.
    has_default_name: bool,
    /// The schedule in its attribute, and whether that has `overlap`.
    pub(crate) schedule: Option<(Recurrence, bool)>,
}

impl Declaration {
    /// `optional_inputs` has an element for each of the graph's inputs.
    pub fn new(graph: WorkflowGraph, optional_inputs: Vec<bool>, has_default_name: bool) -> Self {
        Self {
            definition: Definition::new(graph),
            optional_inputs,
            has_default_name,
            schedule: None,
        }
    }

    /// Puts the workflow on a schedule.
    pub fn on_schedule(mut self, recurrence: Recurrence, overlap: bool) -> Self {
        self.schedule = Some((recurrence, overlap));
        self
    }

    /// The declaration of `W`, unless another type has its default name in `db`.
    pub(crate) fn of<W: Workflow>(db: &Db) -> Result<&'static Self> {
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
    fn __build<'a>(&'a self, job: usize, arguments: &Arguments<'a>) -> JobResult<Work<'a>>;
}

impl NewRun {
    pub(crate) fn of<W: Workflow>(inputs: &W) -> Result<Self> {
        let mut writer = InputWriter::new(W::graph());
        inputs.__write(&mut writer)?;
        let (mut run, definition) = (writer.finish()?, &W::__declaration().definition);
        if !definition.limited_roots.is_empty() {
            let values = Values::new(definition.clone(), RunId::generate(0), Some(&run.input))?;
            for &position in &definition.limited_roots {
                // A key that cannot be worked out fails its job, when a worker tries.
                if let Ok(Some(key)) = W::__limit_key(position, &values) {
                    check_name(&key, "a limit's key")?;
                    run.limit_keys.push((position, key));
                }
            }
        }
        Ok(run)
    }
}
