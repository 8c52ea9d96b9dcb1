//! Writing a run's inputs, and reading them back.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::definition::Definition;
use super::notes::Notes;
use super::output::Outcome;
use super::payload::{self, Location, Payload};
use super::trace::Trace;
use crate::base::fidelity::Equality;
use crate::workflow::types::{RunId, RunLink, WorkflowGraph, limits};
use crate::{Error, Result};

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
            read: payload::read,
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

/// Writes a run's inputs as one JSON object, and notes its links.
#[derive(Debug)]
pub struct InputWriter<'a> {
    workflow: &'a str,
    json: Vec<u8>,
    links: Vec<RunLink>,
}

/// A run that is ready to be stored.
pub(crate) struct NewRun {
    pub(crate) input: Vec<u8>,
    pub(crate) links: Vec<RunLink>,
    /// The position and the key of each of its first jobs that has a limit.
    pub(crate) limit_keys: Vec<(usize, String)>,
}

impl NewRun {
    /// Ties the run to one more entity, unless it is already.
    pub(crate) fn add_link(&mut self, link: RunLink) -> Result<()> {
        payload::check_name(&link.label, "a link's label")?;
        payload::check_name(&link.id, "a link's id")?;
        if !self.links.contains(&link) {
            self.links.push(link);
        }
        Error::check_size(self.links.len(), limits::LINKS, || {
            "the list of a run's links".to_owned()
        })
    }
}

impl<'a> InputWriter<'a> {
    pub(crate) fn new(graph: &'a WorkflowGraph) -> Self {
        let mut json = Vec::with_capacity(32);
        json.push(b'{');
        Self {
            workflow: &graph.name,
            json,
            links: Vec::new(),
        }
    }

    /// Adds one input.
    pub fn input<T>(&mut self, input: &Input<T>, value: &T) -> Result<()> {
        self.add(input.name, |json| {
            (input.write)(json, value, input.equality)
        })
    }

    pub(crate) fn add(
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

    /// Ties the run to an entity.
    pub fn link(&mut self, label: &str, id: impl fmt::Display) {
        self.links.push(RunLink {
            label: label.to_owned(),
            id: id.to_string(),
        });
    }

    pub(crate) fn finish(mut self) -> Result<NewRun> {
        self.json.push(b'}');
        Error::check_size(self.json.len(), limits::PAYLOAD, || {
            format!("the JSON of the inputs of {}", self.workflow)
        })?;
        let mut run = NewRun {
            input: self.json,
            limit_keys: Vec::new(),
            links: Vec::new(),
        };
        self.links
            .into_iter()
            .try_for_each(|link| run.add_link(link))?;
        if let trace @ Some(_) = Trace::current() {
            run.note(&Notes { trace, tick: None });
        }
        Ok(run)
    }
}

/// A run's inputs by name, as JSON.
pub(crate) type Inputs = BTreeMap<String, Box<RawValue>>;

/// The inputs and outputs that one job uses. Each is decoded only where an expression names it.
#[derive(Debug)]
pub struct Values {
    pub(super) definition: Arc<Definition>,
    run: RunId,
    pub(crate) inputs: Option<Arc<Inputs>>,
    /// Each with the position of its job.
    pub(crate) outputs: Vec<(usize, Arc<Outcome>)>,
}

impl Values {
    pub(crate) fn new(
        definition: Arc<Definition>,
        run: RunId,
        input: Option<&[u8]>,
    ) -> Result<Self> {
        let mut values = Self {
            definition,
            run,
            inputs: None,
            outputs: Vec::new(),
        };
        if let Some(input) = input {
            values.inputs = Some(values.read_inputs(input)?);
        }
        Ok(values)
    }

    pub(crate) fn read_inputs(&self, json: &[u8]) -> Result<Arc<Inputs>> {
        self.location("inputs").decode(json).map(Arc::new)
    }

    /// Decodes one input.
    pub fn input<T>(&self, input: &Input<T>) -> Result<T> {
        let (location, json) = (
            self.location(input.name),
            self.inputs
                .as_ref()
                .and_then(|inputs| inputs.get(input.name)),
        );
        let Some(json) = json else {
            return input
                .when_missing()
                .ok_or_else(|| location.unreadable("it is missing"));
        };
        (input.read)(json.get().as_bytes()).map_err(|error| location.unreadable(error))
    }

    pub(super) fn location<'a>(&'a self, field: &'a str) -> Location<'a> {
        Location {
            workflow: &self.definition.graph.name,
            run: Some(self.run),
            field,
        }
    }
}
