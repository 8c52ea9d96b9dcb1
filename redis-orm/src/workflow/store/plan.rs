//! A plan is what the scripts need of a graph, in the form that `lib/plan.lua` reads.

use crate::base::key::escape;
use crate::base::pack::Pack;
use crate::workflow::define::Definition;
use crate::workflow::types::{GraphJob, JobKind, JobPhase};

/// The most outputs that come with a claim. A job that uses more fetches them.
const INLINED_OUTPUTS: usize = 4;

/// Whether the run's inputs come with the job's claim.
///
/// Nothing comes with a fan-out's, since its entry in the lane is read again each time that items are claimed.
pub(super) fn inlines_inputs(job: &GraphJob) -> bool {
    job.uses_inputs && job.kind != JobKind::FanOut
}

/// The positions of the jobs whose outputs come with the job's claim.
pub(super) fn inlined_outputs(job: &GraphJob) -> &[usize] {
    if job.uses.len() > INLINED_OUTPUTS || job.kind == JobKind::FanOut {
        return &[];
    }
    &job.uses
}

/// The fields that hold a graph's plan in a partition, with their values.
pub(super) fn fields(definition: &Definition) -> Vec<(String, Vec<u8>)> {
    let field = |part: &str| format!("plan:{}:{part}", definition.fingerprint);
    let jobs = (0..definition.graph.jobs.len())
        .map(|position| (field(&position.to_string()), job(definition, position)));
    jobs.chain([(field("outline"), outline(definition))])
        .collect()
}

fn outline(definition: &Definition) -> Vec<u8> {
    let (graph, mut pack) = (&definition.graph, Pack::default());
    pack.text(escape(&graph.name));
    pack.number(graph.jobs.len() as u64);
    for phase in [JobPhase::Main, JobPhase::OnFailure, JobPhase::Finally] {
        pack.texts(as_texts(graph.first_jobs(phase)));
    }
    pack.0
}

fn job(definition: &Definition, position: usize) -> Vec<u8> {
    let (job, mut pack) = (&definition.graph.jobs[position], Pack::default());
    let inputs = inlines_inputs(job).then(|| "i".to_owned());
    let outputs = inlined_outputs(job).iter().map(|used| format!("o{used}"));
    pack.text(definition.fingerprint.clone() + &escape(&job.queue))
        .texts(inputs.into_iter().chain(outputs).collect::<Vec<_>>())
        .texts(as_texts(definition.next[position].iter().copied()))
        .number(job.after.len() as u64)
        .number(job.delay_ms)
        .flag(job.phase != JobPhase::Main)
        .flag(job.allow_failure)
        .flag(job.kind == JobKind::FanOut)
        .flag(job.limit.is_some())
        .flag(job.action.times_out());
    pack.0
}

/// Scripts use positions only as parts of names, so they take them as text.
fn as_texts(positions: impl Iterator<Item = usize>) -> Vec<String> {
    positions.map(|position| position.to_string()).collect()
}
