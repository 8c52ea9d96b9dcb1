//! From statements to a graph: names resolved, and every rule checked.

use std::collections::BTreeSet;

use convert_case::{Boundary, Case, Casing};
use proc_macro2::Span;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Ident, Path};

use super::options::{self, JobOptions, WorkflowOptions};
use super::parse::{Header, Link, Source};
use super::statement::{Phase, Statement};
use super::{inputs, output, schedule};
use crate::common::{Errors, did_you_mean};

/// These keep the scripts that start, resume and advance a run short.
const MOST_JOBS: usize = 500;
const MOST_WIRES: usize = 5000;
const MOST_LINKS: usize = 16;

pub(super) struct Graph {
    pub(super) header: Header,
    pub(super) stored_name: String,
    pub(super) options: WorkflowOptions,
    pub(super) links: Vec<Link>,
    pub(super) nodes: Vec<Node>,
    /// The position of the job that `output` names.
    pub(super) output: Option<usize>,
    /// It has an `output` statement, if perhaps a mistaken one.
    pub(super) names_an_output: bool,
}

pub(super) struct Node {
    pub(super) statement: Statement,
    /// The options on its statement. A `#[job]` function's own come between these and the header's.
    pub(super) own_options: JobOptions,
    /// The options on its statement, and else those on the header.
    pub(super) options: JobOptions,
    /// The constant that names its output, unless an earlier job has the same.
    pub(super) constant: Option<Ident>,
    /// The jobs that it comes directly after.
    pub(super) after: BTreeSet<usize>,
    /// What its parameters read.
    pub(super) parameters: Reads,
    /// What its `if` or `for` reads.
    pub(super) clause: Reads,
    /// What the key of its limit reads.
    pub(super) key: Reads,
}

/// The positions of the inputs and of the jobs that an expression reads.
#[derive(Default)]
pub(super) struct Reads {
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Vec<usize>,
}

pub(super) fn graph(source: Source, errors: &mut Errors) -> Graph {
    let stored_name = match &source.header {
        Some(header) => header.name.unraw().to_string(),
        None => std::env::var("CARGO_CRATE_NAME").unwrap_or_else(|_| "Flow".to_owned()),
    };
    let mut header = source.header.unwrap_or_default();
    let options: WorkflowOptions = options::take("workflow", &mut header.attributes, errors);
    let defaults = options::take("job", &mut header.attributes, errors);
    inputs::check(&mut header.inputs, errors);
    schedule::check(&options, &header, errors);
    if let Some(link) = source.links.get(MOST_LINKS) {
        errors.at(&link.label, format!("a run has at most {MOST_LINKS} links"));
    }
    let nodes = source
        .jobs
        .into_iter()
        .map(|job| node(job, &defaults, errors));
    let mut graph = Graph {
        nodes: nodes.collect(),
        header,
        stored_name: options
            .name
            .as_ref()
            .map_or(stored_name, |name| name.0.clone()),
        options,
        links: source.links,
        output: None,
        names_an_output: source.incomplete || !source.outputs.is_empty(),
    };
    let distinct = graph.names_are_distinct(errors);
    if !source.incomplete && graph.has_a_fit_size(errors) && graph.wire(errors) && distinct {
        graph.trace_outputs(errors);
        graph.output = output::resolve(&graph, &source.outputs, errors);
    }
    graph
}

fn node(mut statement: Statement, defaults: &JobOptions, errors: &mut Errors) -> Node {
    let options: JobOptions = options::take("job", &mut statement.attributes, errors);
    for other in statement
        .attributes
        .extract_if(.., |attribute| !attribute.path().is_ident("doc"))
    {
        errors.at(
            other,
            "a job takes only `#[job(…)]` and doc comments; `#[workflow(…)]` goes on a header",
        );
    }
    let options = options.fit_for(&statement, errors);
    Node {
        options: options
            .clone()
            .or(&defaults.inherited_by(&statement.action)),
        statement,
        own_options: options,
        constant: None,
        after: BTreeSet::new(),
        parameters: Reads::default(),
        clause: Reads::default(),
        key: Reads::default(),
    }
}

/// `UpdateUser` and `update_user` as `UPDATE_USER`. Every underscore is kept, so `_a` and `a` differ.
fn constant_name(job: &str) -> String {
    let boundaries = [
        Boundary::LowerUpper,
        Boundary::DigitUpper,
        Boundary::Acronym,
    ];
    job.set_boundaries(&boundaries).to_case(Case::Constant)
}

fn text(path: &Path) -> String {
    path.to_token_stream()
        .to_string()
        .replace(' ', "")
        .replace("::<", "<")
        .replace("r#", "")
}

impl Graph {
    fn names_are_distinct(&mut self, errors: &mut Errors) -> bool {
        let (mut variables, mut constants, mut distinct) = (BTreeSet::new(), BTreeSet::new(), true);
        for binding in self.header.inputs.iter().chain(&self.header.state) {
            if !variables.insert(binding.name.unraw().to_string()) {
                errors.at(
                    &binding.name,
                    format!("the name `{}` is used twice", binding.name),
                );
                distinct = false;
            }
        }
        for Node {
            statement,
            constant,
            ..
        } in &mut self.nodes
        {
            let (name, shouted) = (statement.name(), constant_name(&statement.name()));
            let problem = if !variables.insert(name.clone()) {
                format!("the name `{name}` is used twice")
            } else if constants.contains(&shouted) {
                format!("`{name}` and an earlier job would both have the constant `{shouted}`")
            } else {
                *constant = Some(Ident::new(&shouted, statement.ident().span()));
                constants.insert(shouted);
                continue;
            };
            errors.at(
                statement.ident(),
                format!("{problem}; give this job another with `as`"),
            );
            distinct = false;
        }
        distinct
    }

    fn has_a_fit_size(&self, errors: &mut Errors) -> bool {
        if self
            .nodes
            .iter()
            .all(|node| node.statement.phase != Phase::Main)
        {
            errors.push(syn::Error::new(
                Span::call_site(),
                "a workflow needs a job: add `run Job;`",
            ));
            return false;
        }
        if let Some(node) = self.nodes.get(MOST_JOBS) {
            let message =
                format!("a workflow has at most {MOST_JOBS} jobs; run many of one kind with `for`");
            errors.at(&node.statement.job, message);
            return false;
        }
        true
    }

    /// Resolves `after` and `before`. Gives whether the result is a sound graph.
    fn wire(&mut self, errors: &mut Errors) -> bool {
        let (mut wires, mut sound) = (Vec::new(), true);
        for (here, node) in self.nodes.iter().enumerate() {
            let after = node.statement.after.iter().map(|name| (name, true));
            for (name, is_after) in
                after.chain(node.statement.before.iter().map(|name| (name, false)))
            {
                match self.resolve(here, name) {
                    Ok(other) if is_after => wires.push((other, here, name.clone())),
                    Ok(other) => wires.push((here, other, name.clone())),
                    Err(message) => {
                        errors.at(name, message);
                        sound = false;
                    }
                }
            }
        }
        if let Some((.., name)) = wires.get(MOST_WIRES) {
            errors.at(
                name,
                format!("a workflow has at most {MOST_WIRES} `after` and `before` wires"),
            );
            return false;
        }
        for (earlier, later, name) in wires {
            if let Some(chain) = self.chain(earlier, later) {
                let names = [later]
                    .into_iter()
                    .chain(chain)
                    .map(|job| format!("`{}`", self.nodes[job].statement.name()));
                let cycle = names.collect::<Vec<_>>().join(" after ");
                errors.at(
                    name,
                    format!("these jobs wait for each other in a cycle: {cycle}"),
                );
                sound = false;
            } else {
                self.nodes[later].after.insert(earlier);
            }
        }
        sound
    }

    /// The job that `name` means in the `after` or `before` of the job `here`.
    fn resolve(&self, here: usize, name: &Path) -> Result<usize, String> {
        let is_handler = |job: usize| self.nodes[job].statement.phase != Phase::Main;
        match self.find(name)? {
            job if job == here => Err(format!("`{}` cannot come after itself", text(name))),
            job if is_handler(job) || is_handler(here) => Err(
                "`on failure` and `finally` jobs run once the graph has ended, and cannot be in `after` or `before`".to_owned(),
            ),
            job => Ok(job),
        }
    }

    /// The job that `name` means: the one so named, or else the only one of that type.
    pub(super) fn find(&self, name: &Path) -> Result<usize, String> {
        let typed = text(name);
        let matching = |test: &dyn Fn(&Statement) -> bool| -> Vec<usize> {
            (0..self.nodes.len())
                .filter(|&job| test(&self.nodes[job].statement))
                .collect()
        };
        let mut found = matching(&|job| job.name() == typed);
        found.truncate(1);
        if found.is_empty() {
            found = matching(&|job| job.type_name().unraw() == typed || text(&job.job) == typed);
        }
        let names = self.nodes.iter().map(|node| node.statement.name());
        match found[..] {
            [] => Err(format!(
                "no job `{typed}` in this workflow{}",
                did_you_mean(&typed, names)
            )),
            [job] => Ok(job),
            _ => {
                let names = found
                    .iter()
                    .map(|&job| format!("`{}`", self.nodes[job].statement.name()));
                Err(format!(
                    "`{typed}` is ambiguous; write {}",
                    names.collect::<Vec<_>>().join(" or ")
                ))
            }
        }
    }

    /// If `job` comes after `earlier`, the jobs from the one to the other.
    pub(super) fn chain(&self, job: usize, earlier: usize) -> Option<Vec<usize>> {
        let (mut reached_from, mut stack) = (vec![None; self.nodes.len()], vec![job]);
        while let Some(next) = stack.pop() {
            for &parent in &self.nodes[next].after {
                if reached_from[parent].is_none() {
                    reached_from[parent] = Some(next);
                    stack.push(parent);
                }
            }
        }
        reached_from[earlier]?;
        let mut chain: Vec<_> =
            std::iter::successors(Some(earlier), |&at| reached_from[at]).collect();
        chain.reverse();
        Some(chain)
    }
}
