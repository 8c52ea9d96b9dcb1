//! What is wrong with the workflows of a scope, for the dashboard and the command.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use redis_orm::{Db, QueueDepth, Result, WorkerInfo, WorkflowInfo, Workflows};
use serde::Serialize;

use crate::wording::{counted, number, span};

/// A job that has been ready for longer is worth a mention.
const LONG_WAIT: Duration = Duration::from_secs(60);

/// Ended runs are worth a mention from this many bytes, or from this share of the servers' `maxmemory`.
const MUCH_MEMORY: (u64, u64) = (100_000_000, 10);

/// The workflows and queues of a scope, and what is wrong with them.
#[derive(Debug)]
pub struct Health {
    /// The gravest first.
    pub concerns: Vec<Concern>,
    /// The stored workflows.
    pub workflows: Vec<WorkflowInfo>,
    /// The queues that hold jobs.
    pub queues: Vec<QueueDepth>,
    /// The queues that are paused in the scope itself.
    pub paused: Vec<String>,
}

/// One thing that is wrong.
#[derive(Debug, Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct Concern {
    /// Its kind.
    pub kind: Kind,
    /// The workflow that it is about, if it is about one.
    pub workflow: Option<String>,
    /// It, in a sentence or two.
    pub text: String,
}

/// The kinds of [`Concern`], the gravest first.
#[derive(Debug, Clone, Copy, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// No worker's code can take some runs.
    Refused,
    /// No worker serves a queue.
    Unserved,
    /// A queue is paused.
    Paused,
    /// A job has been ready for long.
    Slow,
    /// Jobs wait for a limit.
    Limited,
    /// Ended runs hold much memory.
    Memory,
}

impl Kind {
    /// Whether jobs will never run unless someone acts, though nobody meant that.
    pub fn is_grave(self) -> bool {
        self <= Self::Unserved
    }
}

/// The workflows of `db`, or with `all_scopes` also those of every scope inside it.
pub fn workflows(db: &Db, all_scopes: bool) -> Workflows {
    match all_scopes {
        true => db.workflows().with_scopes(),
        false => db.workflows(),
    }
}

impl Health {
    /// Reads it.
    pub async fn of(db: &Db, all_scopes: bool) -> Result<Self> {
        let all = workflows(db, all_scopes);
        let (workflows, queues, paused, workers, memory) = tokio::try_join!(
            all.list(),
            all.queues(),
            all.paused(),
            all.workers(),
            of_memory(db, &all),
        )?;
        let mut concerns = Vec::from_iter(memory);
        concerns.extend(queues.iter().flat_map(|queue| of_queue(queue, &workers)));
        let is_empty = |name: &&String| queues.iter().all(|queue| queue.queue != **name);
        concerns.extend(paused.iter().filter(is_empty).map(|name| Concern {
            kind: Kind::Paused,
            workflow: None,
            text: format!("The queue “{name}” is paused. No job waits in it."),
        }));
        concerns.sort();
        Ok(Self {
            concerns,
            workflows,
            queues,
            paused,
        })
    }
}

fn of_queue(depth: &QueueDepth, workers: &[WorkerInfo]) -> Vec<Concern> {
    let QueueDepth {
        workflow, queue, ..
    } = depth;
    let oldest = depth.oldest_ms.map(Duration::from_millis);
    let age = oldest.map(|age| format!(", and the oldest has waited {}", span(age)));
    let holds = format!(
        "It holds {} of {workflow}{}.",
        counted(depth.ready + depth.delayed + depth.limited, "job"),
        age.unwrap_or_default()
    );
    let refusals = workers
        .iter()
        .filter(|worker| worker.workflows.contains(workflow) && worker.queues.contains(queue))
        .flat_map(|worker| worker.refusals.values().map(String::as_str));
    let refusals = Vec::from_iter(BTreeSet::from_iter(refusals)).join("; ");
    let mut found = Vec::new();
    if !depth.served && refusals.is_empty() {
        let text = format!("No worker serves the queue “{queue}”. {holds}");
        found.push((Kind::Unserved, text));
    } else if !depth.served {
        let text = format!(
            "No worker's code can take some runs in the queue “{queue}”: {refusals}. {holds}"
        );
        found.push((Kind::Refused, text));
    }
    if depth.paused {
        found.push((
            Kind::Paused,
            format!("The queue “{queue}” is paused. {holds}"),
        ));
    }
    if found.is_empty() && oldest > Some(LONG_WAIT) {
        found.push((
            Kind::Slow,
            format!("The queue “{queue}” is behind. {holds}"),
        ));
    }
    if depth.limited > 0 {
        let jobs = counted(depth.limited, "job");
        let text = format!("A limit holds back {jobs} of {workflow} in the queue “{queue}”.");
        found.push((Kind::Limited, text));
    }
    let concern = |(kind, text)| Concern {
        kind,
        workflow: Some(workflow.clone()),
        text,
    };
    found.into_iter().map(concern).collect()
}

async fn of_memory(db: &Db, all: &Workflows) -> Result<Option<Concern>> {
    let (held, servers): (BTreeMap<_, _>, _) =
        match tokio::try_join!(all.ended_bytes(), db.servers()) {
            Err(error) if error.is_outage() => return Err(error),
            // A server may refuse to measure memory, and all else can still be told.
            measured => measured.unwrap_or_default(),
        };
    let (bytes, share) = MUCH_MEMORY;
    let room: Option<u64> = servers.iter().map(|server| server.max_memory).sum();
    let (much, total) = (
        room.map_or(bytes, |room| bytes.min(room / share)),
        held.values().sum::<u64>(),
    );
    let largest = held.into_iter().max_by_key(|(_, bytes)| *bytes);
    let megabytes = |bytes: u64| number(bytes.div_ceil(1_000_000));
    Ok(largest.filter(|_| total > much).map(|(workflow, bytes)| Concern {
        kind: Kind::Memory,
        text: format!(
            "Ended runs hold about {} MB, of which those of {workflow} hold {} MB. Delete them, or give the workflow a shorter ttl.",
            megabytes(total),
            megabytes(bytes)
        ),
        workflow: Some(workflow),
    }))
}

/// Unpauses a queue. If it is paused all the same, this gives the words that say why.
pub async fn unpause(db: &Db, queue: &str) -> Result<Option<String>> {
    let all = db.workflows();
    all.unpause(queue).await?;
    let is_paused = all.paused().await?.iter().any(|paused| paused == queue);
    Ok(is_paused.then(|| {
        format!("the queue `{queue}` is paused by a scope around this one; unpause it there")
    }))
}
