//! Which inputs and outputs each statement reads, and whether it may.

use super::check::{Graph, Reads};
use super::mentions::Mentions;
use super::statement::{Clause, Phase};
use crate::common::Errors;

impl Graph {
    pub(super) fn trace_outputs(&mut self, errors: &mut Errors) {
        for here in 0..self.nodes.len() {
            let statement = &self.nodes[here].statement;
            let parameters = Mentions::of(&statement.value);
            let (parameters, clause) = match &statement.clause {
                None => (parameters, Mentions::default()),
                Some(Clause::If(condition)) => (parameters, Mentions::of(condition)),
                Some(Clause::For(pattern, items)) => {
                    (parameters.under(pattern), Mentions::of(items))
                }
            };
            self.nodes[here].parameters = self.reads(here, &parameters, errors);
            self.nodes[here].clause = self.reads(here, &clause, errors);
            self.nodes[here].key = self.key_reads(here, errors);
        }
    }

    /// Workers must agree on a key, so it is made of what the run stores, and of nothing else.
    fn key_reads(&self, here: usize, errors: &mut Errors) -> Reads {
        let node = &self.nodes[here];
        let Some(key) = node.options.key() else {
            return Reads::default();
        };
        let mut mentions = Mentions::of(key);
        let is_constant = mentions.is_empty();
        if let Some(Clause::For(pattern, _)) = &node.statement.clause {
            mentions = mentions.under(pattern);
        }
        let state = self
            .header
            .state
            .as_ref()
            .and_then(|state| mentions.find(&state.name));
        if let Some(state) = state.filter(|state| !mentions.binds(state)) {
            errors.at(state, "a limit's key cannot use the worker's state; make it of inputs, outputs or the item");
        } else if is_constant {
            errors.at(key, "this key is the same for every job; use an input, an output or the item, or leave `key` out");
        }
        self.reads(here, &mentions, errors)
    }

    fn reads(&self, here: usize, mentions: &Mentions, errors: &mut Errors) -> Reads {
        let inputs = self.header.inputs.iter().enumerate();
        let inputs = inputs.filter(|(_, input)| mentions.find(&input.name).is_some());
        let mut reads = Reads {
            inputs: inputs.map(|(position, _)| position).collect(),
            outputs: Vec::new(),
        };
        let statement = &self.nodes[here].statement;
        for (job, node) in self.nodes.iter().enumerate() {
            let alias = node.statement.alias.as_ref();
            let Some(used) = alias.and_then(|alias| mentions.find(alias)) else {
                continue;
            };
            if self.chain(here, job).is_some() {
                reads.outputs.push(job);
            } else if !mentions.binds(used) {
                let name = statement.name();
                errors.at(used, match statement.phase {
                    _ if job == here => format!("`{name}` cannot use its own output"),
                    Phase::Main => format!("`{name}` uses the output `{used}`, but does not come after it; add `after [{used}]`"),
                    _ => format!("`on failure` and `finally` jobs see only the inputs and the state, since `{used}` may not have run"),
                });
            }
        }
        reads
    }
}
