//! The names of limits and of their waiters.
//!
//! Each limit has a slot of its own. A worker that has claimed a task asks there for a permit. If it gets
//! none, the task is parked in its partition, and whoever later frees a permit calls it.

use super::handle::Store;
use super::lane::{LaneKind, LaneName};
use super::task::HeldTask;
use crate::base::key::escape;
use crate::base::token;
use crate::workflow::define::Definition;
use crate::workflow::types::RunId;

/// A limit, with the numbers of one declaration. A number is 0 if it is not declared.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Declared {
    /// What its Redis keys start with.
    pub(super) tag: String,
    pub(super) concurrent: u32,
    pub(super) rate: u32,
    pub(super) period_ms: u64,
}

/// One key of a limit.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Limit {
    pub(super) declared: Declared,
    /// It is escaped.
    pub(super) key: String,
}

impl Limit {
    /// The name of its watch.
    pub(super) fn write(&self) -> String {
        let Declared {
            tag,
            concurrent,
            rate,
            period_ms,
        } = &self.declared;
        format!("{concurrent} {rate} {period_ms} {tag}:{}", self.key)
    }

    pub(super) fn read(watch: &str) -> Option<Self> {
        let (declared, key) = watch.rsplit_once(':')?;
        let mut words = declared.splitn(4, ' ');
        let declared = Declared {
            concurrent: words.next()?.parse().ok()?,
            rate: words.next()?.parse().ok()?,
            period_ms: words.next()?.parse().ok()?,
            tag: words.next()?.to_owned(),
        };
        let key = key.to_owned();
        Some(Self { declared, key })
    }
}

/// A task as a limit knows it: its stem, the lane in which it would be parked, and its name, on three lines.
#[derive(Debug, Clone)]
pub(crate) struct Waiter(pub(super) String);

impl Waiter {
    pub(super) fn parts(&self) -> Option<(&str, &str, &str)> {
        let mut lines = self.0.rsplitn(3, '\n');
        let (task, lane) = (lines.next()?, lines.next()?);
        Some((lines.next()?, lane, task))
    }
}

impl Store {
    /// The limit of the job at `position`, if it has one, for this key.
    pub(crate) fn limit_of(
        &self,
        definition: &Definition,
        position: usize,
        key: &str,
    ) -> Option<Limit> {
        let (graph, key) = (&definition.graph, escape(key));
        let job = &graph.jobs[position];
        let limit = job.limit.as_ref()?;
        let tag = match (&limit.name, &limit.function) {
            (Some(name), _) => self.keys().at("").tagged(&format!("l:{}", escape(name))),
            (None, Some(function)) => self.keys().tagged(&format!("l:{}:", escape(function))),
            (None, None) => {
                self.keys()
                    .tagged(&format!("l:{}:{}", escape(&graph.name), escape(&job.name)))
            }
        };
        let declared = Declared {
            tag,
            concurrent: limit.concurrent.unwrap_or(0),
            rate: limit.rate.unwrap_or(0),
            period_ms: limit.period_ms,
        };
        Some(Limit { declared, key })
    }

    /// The name for a new permit of this task: a random token, and the task as a waiter.
    pub(crate) fn new_holder(&self, task: &HeldTask) -> String {
        let lane = [LaneKind::Parked.code(), &task.lane()[1..]].concat();
        token::random() + &self.waiter_named(task.run, &lane, &task.name).0
    }

    /// The waiter that the job at `position` of a new run will be.
    pub(crate) fn future_waiter(
        &self,
        run: RunId,
        definition: &Definition,
        position: usize,
        priority: i8,
    ) -> Waiter {
        let (fingerprint, queue) = (
            &definition.fingerprint,
            &escape(&definition.graph.jobs[position].queue),
        );
        let lane = LaneName {
            kind: LaneKind::Parked,
            fingerprint,
            queue,
            priority,
        };
        self.waiter_named(run, &lane.join(), &format!("{run}{position}"))
    }

    fn waiter_named(&self, run: RunId, lane: &str, task: &str) -> Waiter {
        Waiter([&self.stem(self.partition_of_run(run)), lane, task].join("\n"))
    }
}
