//! Whether a worker's code can finish the runs of a stored graph, which older or newer code may have started.

use crate::workflow::define::Declaration;
use crate::workflow::types::WorkflowGraph;

/// How the worker's code runs one job of a stored graph.
pub(super) struct MatchedJob {
    /// Its position in the code's graph.
    pub(super) code: usize,
    /// What the code's statement uses. For a fan-out, that is what it takes to list the items.
    pub(super) needs: Needs,
    /// What the code uses to run one item of a fan-out.
    pub(super) item_needs: Needs,
}

/// The stored values that some expressions use.
pub(super) struct Needs {
    pub(super) inputs: bool,
    /// The jobs whose outputs they use, by their positions in the stored graph.
    pub(super) outputs: Vec<usize>,
}

/// Maps each job of `stored` to the code's, or says why the code cannot finish its runs.
pub(super) fn match_jobs(
    stored: &WorkflowGraph,
    declared: &Declaration,
) -> Result<Vec<MatchedJob>, String> {
    let code = &declared.definition.graph;
    if stored.version != code.version {
        let (run, worker) = (stored.version, code.version);
        return Err(format!(
            "the run has version {run}, and the worker has version {worker}"
        ));
    }
    for (input, optional) in code.inputs.iter().zip(&declared.optional_inputs) {
        if !stored.inputs.contains(input) && !optional {
            return Err(format!(
                "the worker needs the input `{input}`, which the run lacks"
            ));
        }
    }
    if let Some(input) = stored
        .inputs
        .iter()
        .find(|input| !code.inputs.contains(input))
    {
        return Err(format!(
            "the run has the input `{input}`, which the worker would ignore"
        ));
    }
    let jobs = stored.jobs.iter().enumerate().map(|(position, job)| {
        let name = &job.name;
        let at = code.position(name).ok_or_else(|| format!("the worker has no job `{name}`"))?;
        let coded = &code.jobs[at];
        if (coded.kind, coded.phase, coded.allow_failure) != (job.kind, job.phase, job.allow_failure) {
            return Err(format!(
                "the worker's `{name}` differs in `if`, `for`, `allow_failure`, `on failure` or `finally`"
            ));
        }
        if (coded.action.keyword(), coded.action.times_out()) != (job.action.keyword(), job.action.times_out()) {
            return Err(format!("the worker's `{name}` differs in `run`, `wait`, `timeout`, `sleep` or `start`"));
        }
        let stored_position = |&used: &usize| {
            let used = &code.jobs[used].name;
            let earlier = stored.position(used);
            earlier.filter(|&earlier| stored.comes_after(position, earlier)).ok_or_else(|| {
                format!("the worker's `{name}` uses `{used}`, which does not come before it in the run")
            })
        };
        let needs = |inputs, outputs: &[usize]| {
            let outputs = outputs.iter().map(stored_position).collect::<Result<_, _>>();
            outputs.map(|outputs| Needs { inputs, outputs })
        };
        Ok(MatchedJob {
            code: at,
            needs: needs(coded.uses_inputs, &coded.uses)?,
            item_needs: needs(coded.items_use_inputs, &coded.items_use)?,
        })
    });
    jobs.collect()
}
