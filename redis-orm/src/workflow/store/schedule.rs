//! A schedule as it is stored, and finding schedules by name.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::handle::{Store, read_field};
use super::job::raw;
use super::link;
use super::packed::damaged;
use crate::base::key::spread;
use crate::base::key::{escape, unescape_text};
use crate::conn::Request;
use crate::workflow::define::{Definition, NewRun, Notes, check_name};
use crate::workflow::types::time::from_millis;
use crate::workflow::types::{Recurrence, ScheduleInfo, WorkflowGraph, limits};
use crate::{Error, Result};

/// What a schedule starts, beside the inputs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Spec {
    pub(crate) workflow: String,
    /// The workflow's version when the inputs were written.
    pub(crate) version: u32,
    pub(super) overlap: bool,
    pub(super) links: String,
}

/// A schedule that is ready to be stored.
pub(crate) struct NewSchedule {
    pub(crate) name: String,
    pub(crate) recurrence: Recurrence,
    /// It comes from an attribute.
    pub(crate) declared: bool,
    /// Its [`Spec`], as JSON.
    pub(super) spec: String,
    pub(super) inputs: Vec<u8>,
}

impl NewSchedule {
    pub(crate) fn new(
        name: String,
        definition: &Definition,
        run: NewRun,
        recurrence: Recurrence,
        overlap: bool,
    ) -> Result<Self> {
        check_name(&name, "a schedule's name")?;
        if name.is_empty() {
            return Err(Error::Refused {
                reason: "a schedule's name cannot be empty".to_owned(),
            });
        }
        Error::check_size(run.input.len(), limits::SCHEDULE_INPUTS, || {
            format!("the JSON of the inputs of the schedule {name:?}")
        })?;
        let spec = Spec {
            workflow: definition.graph.name.clone(),
            version: definition.graph.version,
            overlap,
            links: link::write_all(&run.links),
        };
        let spec = serde_json::to_string(&spec).map_err(Error::server)?;
        Ok(Self {
            name,
            recurrence,
            declared: false,
            spec,
            inputs: Notes::strip(run.input),
        })
    }

    /// Tells this spec, these inputs and this recurrence from any others.
    pub(super) fn digest(&self) -> String {
        let recurrence = self.recurrence.to_string();
        sha1_smol::Sha1::from([self.spec.as_bytes(), &self.inputs, recurrence.as_bytes()].concat())
            .digest()
            .to_string()
    }
}

/// A schedule's hash.
pub(super) type Fields = HashMap<String, Vec<u8>>;

/// A schedule that has been read.
pub(crate) struct StoredSchedule {
    pub(crate) info: ScheduleInfo,
    pub(crate) spec: Spec,
    /// The first tick that has not been fired or passed over.
    pub(crate) next: u64,
    pub(super) digest: String,
}

impl StoredSchedule {
    /// Gives `None` if the schedule is absent or damaged.
    pub(super) fn read(name: &str, fields: &Fields) -> Option<Self> {
        let schedule = Self::parse(name, fields);
        if schedule.is_none() && !fields.is_empty() {
            tracing::warn!(
                name,
                "a stored schedule cannot be read; store it again, or remove it"
            );
        }
        schedule
    }

    fn parse(name: &str, fields: &Fields) -> Option<Self> {
        let text = |field: &str| str::from_utf8(fields.get(field)?).ok();
        let number = |field: &str| text(field)?.parse::<u64>().ok();
        let spec: Spec = serde_json::from_str(text("spec")?).ok()?;
        let (next, paused) = (number("next")?, fields.contains_key("paused"));
        let info = ScheduleInfo {
            name: name.to_owned(),
            workflow: spec.workflow.clone(),
            inputs: raw(fields.get("inputs")?).ok()?,
            recurrence: serde_json::from_str(text("recurrence")?).ok()?,
            overlap: spec.overlap,
            declared: text("declared")? == "1",
            paused,
            next_tick: (!paused).then(|| from_millis(next)),
            last_tick: number("tick").map(from_millis),
            last_run: text("run").and_then(|id| id.parse().ok()),
            skipped: number("skipped").unwrap_or(0),
            error: text("error").map(str::to_owned),
        };
        Some(Self {
            info,
            spec,
            next,
            digest: text("digest")?.to_owned(),
        })
    }

    /// Whether storing `schedule` would change nothing.
    pub(crate) fn is(&self, schedule: &NewSchedule) -> bool {
        self.digest == schedule.digest() && self.info.declared == schedule.declared
    }

    /// Says why not, unless a run of this graph can take the schedule's inputs, by the rules for deploys.
    /// `is_optional` says whether the graph's input at a position may be missing.
    pub(crate) fn check(
        &self,
        graph: &WorkflowGraph,
        is_optional: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let given: HashMap<String, IgnoredAny> =
            serde_json::from_str(self.info.inputs.get()).map_err(|_| damaged())?;
        let mut inputs = graph.inputs.iter().enumerate();
        let change = if self.spec.version != graph.version {
            format!(
                "now has version {}, and not {}",
                graph.version, self.spec.version
            )
        } else if let Some(name) = given.keys().find(|name| !graph.inputs.contains(name)) {
            format!("no longer has the input `{name}`")
        } else if let Some((_, name)) =
            inputs.find(|(at, name)| !given.contains_key(*name) && !is_optional(*at))
        {
            format!("has the new input `{name}`")
        } else {
            return Ok(());
        };
        let reason = format!(
            "the schedule's workflow {} {change}; store the schedule again",
            graph.name
        );
        Err(Error::Mismatch {
            name: self.info.name.clone(),
            reason,
        })
    }
}

impl Store {
    /// The partition that has the schedule with this name, and its runs.
    pub(crate) fn partition_of_schedule(&self, name: &str) -> u8 {
        self.partition_of(spread(name))
    }

    /// The graph to start for a schedule, in a program that lacks the workflow's code. It is the last that was registered
    /// in the outermost scope that has the workflow, since that is where a worker `with_scopes` registers.
    pub(crate) async fn definition_for(
        &self,
        schedule: &StoredSchedule,
    ) -> Result<Arc<Definition>> {
        let name = &schedule.spec.workflow;
        for catalogue in self.keys().catalogues() {
            if let Some(json) =
                read_field(self.redis(), &catalogue, &format!("workflow:{name}")).await?
            {
                return Definition::stored(json);
            }
        }
        Err(Error::not_found("workflow", name))
    }

    /// The names of up to `count` schedules of a partition, in the order of their escaped forms.
    pub(super) async fn schedule_names(
        &self,
        partition: u8,
        after: &str,
        count: usize,
    ) -> Result<Vec<String>> {
        let (key, from) = (
            self.stem(partition) + ":schedules",
            format!("({}", escape(after)),
        );
        let command = redis::Cmd::zrangebylex_limit(key, from, "+", 0, count as isize);
        let names: Vec<String> = self.redis().send(Request::read(command)).await?;
        Ok(names.iter().map(|name| unescape_text(name)).collect())
    }

    /// Up to `count` schedules whose names follow `after`, and the last of those names if more follow.
    pub(crate) async fn schedules(
        &self,
        after: &str,
        count: usize,
    ) -> Result<(Vec<ScheduleInfo>, Option<String>)> {
        let names = self
            .partitions()
            .map(|partition| self.schedule_names(partition, after, count + 1));
        let mut names = try_join_all(names).await?.concat();
        names.sort_by_cached_key(|name| escape(name));
        let last = (names.len() > count).then(|| names[count - 1].clone());
        names.truncate(count);
        names.sort_by_cached_key(|name| self.partition_of_schedule(name));
        let of_one_partition =
            |a: &String, b: &String| self.partition_of_schedule(a) == self.partition_of_schedule(b);
        let reads: Vec<_> = (names.chunk_by(of_one_partition))
            .map(|names| self.read_schedules(self.partition_of_schedule(&names[0]), names))
            .collect();
        let found = try_join_all(reads)
            .await?
            .into_iter()
            .flat_map(|(_, schedules)| schedules);
        let mut rows: Vec<_> = found.flatten().map(|schedule| schedule.info).collect();
        rows.sort_by_cached_key(|schedule| escape(&schedule.name));
        Ok((rows, last))
    }
}
