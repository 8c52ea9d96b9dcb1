//! Recording a worker's results and claiming new tasks for it, in one call.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use redis::Value;

use crate::Result;
use crate::conn::parse;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::lane::{ListedLane, Position};
use crate::workflow::store::packed::{Entry, Field, damaged};
use crate::workflow::store::plan::{inlined_outputs, inlines_inputs};
use crate::workflow::store::task::HeldTask;
use crate::workflow::store::verdict::Verdict;
use crate::workflow::types::time::millis;
use crate::workflow::types::{GraphJob, WorkflowGraph};

script! {
    static DISPATCH = linked(Script::frees("workflow/store/scripts/dispatch.lua")).in_any_order();
}

/// How an attempt at a task ended.
pub(crate) struct TaskResult {
    pub(crate) task: HeldTask,
    pub(crate) verdict: Verdict,
    /// How many tasks its lease claimed.
    pub(crate) lease_size: usize,
    /// The worker has no other task of its lease, so any that Redis still holds is handed back.
    pub(crate) ends_lease: bool,
}

/// What to record in one partition, and what to claim from it.
pub(crate) struct Dispatch<'a, R> {
    pub(crate) results: &'a [R],
    /// The grades and the names of the lanes to claim from, sorted.
    pub(crate) lanes: &'a [(u32, Rc<str>)],
    /// From a worker for a scope further out, the lanes that it knows of and does not serve. Nothing is claimed
    /// ahead of any other lane that is not among `lanes`.
    pub(crate) unserved: Option<&'a [Rc<str>]>,
    /// Nothing that stands after this is claimed.
    pub(crate) horizon: Position,
    /// The most tasks to claim.
    pub(crate) room: usize,
    /// A random token, which marks the claims as this call's.
    pub(crate) token: &'a str,
    pub(crate) lease: Duration,
    /// Delayed tasks may be claimed before they are due.
    pub(crate) skip_delays: bool,
}

pub(crate) struct Dispatched {
    /// One for each lane that was asked for.
    pub(crate) claims: Vec<LaneClaims>,
    /// The lanes of the partition that are not empty now.
    pub(crate) lanes: Vec<ListedLane>,
    /// If a suspect was claimed, the longest that its last attempt can have lived.
    pub(crate) suspect_lived: Option<Duration>,
}

/// The tasks that were claimed from one lane, under one lease. It takes their graph to read them.
pub(crate) struct LaneClaims(Vec<Value>);

pub(crate) struct ClaimedTask {
    pub(crate) task: HeldTask,
    /// The number of this attempt, from 1.
    pub(crate) attempt: u32,
    pub(crate) inlined: Inlined,
}

/// The values that came with a claim, which save the worker from fetching them.
#[derive(Default)]
pub(crate) struct Inlined {
    /// The item, if the task is one.
    pub(crate) item: Field,
    pub(crate) inputs: Field,
    outputs: Vec<Field>,
    /// When the task became ready, if it has had to wait.
    pub(crate) ready_at: Option<SystemTime>,
}

impl Inlined {
    /// Takes the output of the job at position `used`, if it came with the claim of `job`.
    pub(crate) fn take_output(&mut self, job: &GraphJob, used: usize) -> Field {
        let at = inlined_outputs(job)
            .iter()
            .position(|&position| position == used)?;
        self.outputs.get_mut(at)?.take()
    }
}

impl LaneClaims {
    pub(crate) fn read(self, graph: &WorkflowGraph, lease: &Arc<str>) -> Result<Vec<ClaimedTask>> {
        let claimed = self.0.into_iter().map(|entry| {
            let entry: Vec<u8> = parse(entry)?;
            let entry = Entry::read(&entry)?;
            let mut parts = entry.parts();
            let name = parts.next().and_then(|name| str::from_utf8(name).ok());
            let task = name.and_then(|name| HeldTask::parse(name, lease));
            let task = task.ok_or_else(damaged)?;
            let job = graph.jobs.get(task.position).ok_or_else(damaged)?;
            let mut field = || Some(parts.next().filter(|part| !part.is_empty())?.to_vec());
            let mut inlined = Inlined {
                ready_at: entry.ready_at,
                ..Inlined::default()
            };
            if task.item.is_some() {
                inlined.item = Some(field().unwrap_or_default());
            } else {
                inlined.inputs = inlines_inputs(job).then(&mut field).flatten();
                inlined.outputs = inlined_outputs(job).iter().map(|_| field()).collect();
            }
            Ok(ClaimedTask {
                task,
                attempt: entry.attempt,
                inlined,
            })
        });
        claimed.collect()
    }
}

impl Store {
    /// It is safe to repeat, but a call whose reply is lost may have claimed tasks.
    pub(crate) async fn dispatch(
        &self,
        partition: u8,
        dispatch: Dispatch<'_, impl AsRef<TaskResult>>,
    ) -> Result<Dispatched> {
        let Dispatch {
            results,
            lanes,
            unserved,
            horizon,
            room,
            token,
            lease,
            skip_delays,
        } = dispatch;
        let mut call = self.on_partition(&DISPATCH, partition);
        call.push((token, millis(lease), room, skip_delays));
        let known = unserved.map_or_else(String::new, |unserved| {
            let known = unserved.iter().chain(lanes.iter().map(|(_, lane)| lane));
            known.fold("/".to_owned(), |known, lane| known + lane + "/")
        });
        call.push((horizon.grade, horizon.time, known, lanes.len()));
        for (grade, lane) in lanes {
            call.push((&**lane, grade));
        }
        for group in results.chunk_by(|a, b| a.as_ref().task.lease == b.as_ref().task.lease) {
            let first = group[0].as_ref();
            let ends_lease = group.iter().any(|result| result.as_ref().ends_lease);
            call.push((
                &*first.task.lease,
                first.lease_size,
                ends_lease,
                group.len(),
            ));
            for result in group {
                call.push(&*result.as_ref().task.name);
            }
            for result in group {
                result.as_ref().verdict.push_to(&mut call);
            }
        }
        let (claims, lanes, lived): (Vec<Vec<Value>>, _, Option<u64>) =
            self.run_durably(call).await?;
        Ok(Dispatched {
            claims: claims.into_iter().map(LaneClaims).collect(),
            lanes: ListedLane::all(lanes),
            suspect_lived: lived.map(Duration::from_millis),
        })
    }
}
