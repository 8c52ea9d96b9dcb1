//! What the scripts need of a graph, in the form that `lua/lib/plan.lua` reads.

use super::graph::Definition;
use super::{GraphJob, JobKind, JobPhase};
use crate::base::key::escape;
use crate::base::pack::Pack;

/// The most outputs that come with a claim. A job that uses more fetches them.
const INLINED_OUTPUTS: usize = 4;

/// What comes with a job's claim. A fan-out has nothing: its entry is looked at for each deal of items.
impl GraphJob {
    pub(super) fn inlines_inputs(&self) -> bool {
        self.uses_inputs && self.kind != JobKind::FanOut
    }

    pub(super) fn inlined_outputs(&self) -> &[usize] {
        if self.uses.len() > INLINED_OUTPUTS || self.kind == JobKind::FanOut {
            return &[];
        }
        &self.uses
    }
}

impl Definition {
    /// The fields that hold its plan in a partition, with their values.
    pub(super) fn plan(&self) -> Vec<(String, Vec<u8>)> {
        let field = |part: &str| format!("plan:{}:{part}", self.fingerprint);
        let jobs = (0..self.graph.jobs.len())
            .map(|position| (field(&position.to_string()), self.planned(position)));
        jobs.chain([(field("outline"), self.outline())]).collect()
    }

    fn outline(&self) -> Vec<u8> {
        let (graph, mut pack) = (&self.graph, Pack::default());
        pack.text(escape(&graph.name));
        pack.number(graph.jobs.len() as u64);
        for phase in [JobPhase::Main, JobPhase::OnFailure, JobPhase::Finally] {
            pack.texts(slots(graph.first_jobs(phase)));
        }
        pack.0
    }

    fn planned(&self, position: usize) -> Vec<u8> {
        let (job, mut pack) = (&self.graph.jobs[position], Pack::default());
        let inputs = job.inlines_inputs().then(|| "i".to_owned());
        let outputs = job.inlined_outputs().iter().map(|used| format!("o{used}"));
        pack.text(self.queue(&job.queue))
            .texts(inputs.into_iter().chain(outputs).collect::<Vec<_>>())
            .texts(slots(self.next[position].iter().copied()))
            .number(job.after.len() as u64)
            .number(job.delay_ms)
            .flag(job.phase != JobPhase::Main)
            .flag(job.allow_failure)
            .flag(job.kind == JobKind::FanOut);
        pack.0
    }
}

fn slots(positions: impl Iterator<Item = usize>) -> Vec<String> {
    positions.map(|position| position.to_string()).collect()
}
