//! Checking the inputs of a run that a tool starts from JSON.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::base::error::{BoxError, Cause};
use crate::workflow::define::{InputWriter, NewRun};
use crate::workflow::types::WorkflowGraph;
use crate::{Error, Result};

/// `inputs` must be an object with exactly the graph's inputs. `link` is the id of the linked entity, for
/// a graph that does not take it from an input.
pub(super) fn new_run(graph: &WorkflowGraph, inputs: &str, link: Option<&str>) -> Result<NewRun> {
    let invalid = |field: Option<&String>, reason: BoxError| Error::Invalid {
        model: graph.name.clone(),
        id: "new run".to_owned(),
        field: field.cloned(),
        source: Cause::new(reason),
    };
    let given: BTreeMap<String, Box<RawValue>> =
        serde_json::from_str(inputs).map_err(|error| invalid(None, error.into()))?;
    let expected = format!("the inputs are {:?}", graph.inputs);
    if let Some(unknown) = given.keys().find(|name| !graph.inputs.contains(name)) {
        return Err(invalid(
            Some(unknown),
            format!("it is unknown; {expected}").into(),
        ));
    }
    let mut writer = InputWriter::new(graph);
    for name in &graph.inputs {
        let missing = || invalid(Some(name), format!("it is missing; {expected}").into());
        let value = given.get(name).ok_or_else(missing)?;
        writer.add(name, |json| serde_json::to_writer(json, value))?;
    }
    if graph.link.is_none() && link.is_some() {
        return Err(invalid(None, "the workflow has no `link`".into()));
    }
    let mut link = link.map(str::to_owned);
    for declared in graph.link.iter().chain(&graph.more_links) {
        let json = declared.input.as_ref().and_then(|name| given.get(name));
        let reason = || format!("give the id of its linked {}", declared.label).into();
        let id = link.take().or_else(|| plain_text(json?.get()));
        writer.link(&declared.label, id.ok_or_else(|| invalid(None, reason()))?);
    }
    writer.finish()
}

/// A JSON string or number as `Display` shows it.
fn plain_text(json: &str) -> Option<String> {
    let is_number = json.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    let number = is_number.then(|| json.to_owned());
    number.or_else(|| serde_json::from_str(json).ok())
}
