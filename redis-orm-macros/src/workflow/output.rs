//! `output name;`, which names the job whose output is the workflow's.

use syn::Path;

use super::check::Graph;
use super::statement::Phase;
use crate::common::Errors;

/// The constant that names a workflow's output.
pub(super) const CONSTANT: &str = "OUTPUT";

/// The position of the job that the first of `names` means. A workflow may have only one.
pub(super) fn resolve(graph: &Graph, names: &[Path], errors: &mut Errors) -> Option<usize> {
    let (name, others) = names.split_first()?;
    for other in others {
        errors.at(other, "a workflow has one `output`; to give several values, add a job that returns them together");
    }
    let job = graph
        .find(name)
        .map_err(|message| errors.at(name, message))
        .ok()?;
    if graph.nodes[job].statement.phase != Phase::Main {
        errors.at(
            name,
            "an `on failure` or `finally` job cannot be the `output`; name a job of the graph",
        );
        return None;
    }
    if let Some(other) = graph
        .position_of_constant(CONSTANT)
        .filter(|&other| other != job)
    {
        let message = format!(
            "the constant `{CONSTANT}` names the workflow's `output`; give this job another name with `as`"
        );
        errors.at(graph.nodes[other].statement.ident(), message);
        return None;
    }
    Some(job)
}

impl Graph {
    pub(super) fn position_of_constant(&self, name: &str) -> Option<usize> {
        let mut constants = self.nodes.iter().map(|node| node.constant.as_ref());
        constants.position(|constant| constant.is_some_and(|constant| constant == name))
    }
}
