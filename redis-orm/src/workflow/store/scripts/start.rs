//! Creating runs.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::base::key::escape;
use crate::base::pack::Pack;
use crate::conn::{Script, ScriptCall, script};
use crate::workflow::define::{Definition, NewRun};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::handle::refusal;
use crate::workflow::store::lane::priority_suffix;
use crate::workflow::store::link;
use crate::workflow::store::packed::status_code;
use crate::workflow::types::time::{LATEST, millis};
use crate::workflow::types::{RunId, RunStatus, WorkflowGraph};
use crate::{Db, Error, Result};

script! {
    static START = linked(Script::writes("workflow/store/scripts/start.lua"));
}

/// When the first jobs of new runs are due.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum Begin {
    #[default]
    Now,
    At(SystemTime),
    After(Duration),
}

/// How new runs are stored.
#[derive(Debug, Clone, Default)]
pub(crate) struct StartOptions {
    pub(crate) begin: Begin,
    /// They wait to be started.
    pub(crate) prepared: bool,
    /// The one run is created only if the workflow has no run with this key.
    pub(crate) once: Option<String>,
    /// That key counts only until its run has begun, and the run is given these inputs and this time.
    pub(crate) debounces: bool,
    /// The one run is created only if it has never been, which its receipt tells.
    pub(crate) has_receipt: bool,
    pub(crate) priority: i8,
    /// It replaces the graph's `ttl` and `failed_ttl`.
    pub(crate) ttl: Option<Duration>,
}

impl StartOptions {
    pub(crate) fn debounced(self, key: String, wait: Duration) -> Result<Self> {
        if self.prepared || self.once.is_some() || !matches!(self.begin, Begin::Now) {
            let reason = "`debounce` has a key and a time of its own; use it with `start`, and leave out `at` and `after`";
            return Err(Error::Refused {
                reason: reason.to_owned(),
            });
        }
        Ok(Self {
            begin: Begin::After(wait),
            once: Some(key),
            debounces: true,
            ..self
        })
    }

    /// The options as the script takes them, for runs of this graph.
    pub(crate) fn pack(&self, db: &Db, graph: &WorkflowGraph) -> Result<Vec<u8>> {
        let (at, wait) = match self.begin {
            Begin::Now => (None, None),
            _ if self.prepared => {
                let reason = "a prepared run begins when it is started; leave out `at` and `after`, or use `start`";
                return Err(Error::Refused {
                    reason: reason.to_owned(),
                });
            }
            Begin::At(time) => (Some(start_time(time)?), None),
            Begin::After(wait) => (None, Some(millis(wait))),
        };
        let default_ttl = graph.ttl_ms.or(db.settings().run_ttl.map(millis));
        let ttl = self.ttl.map(millis).or(default_ttl);
        let failed_ttl = graph.failed_ttl_ms.filter(|_| self.ttl.is_none());
        let status = if self.prepared {
            RunStatus::Prepared
        } else {
            RunStatus::Running
        };
        let mut pack = Pack::with_capacity(24);
        pack.text(status_code(status))
            .text(priority_suffix(self.priority));
        for (time, is_failed_ttl) in [(ttl, false), (failed_ttl, true), (at, false), (wait, false)]
        {
            match time {
                Some(LATEST) if is_failed_ttl => pack.text("-1"),
                Some(time) => pack.number(time),
                None => pack.flag(false),
            };
        }
        match &self.once {
            Some(key) => {
                let kind = if self.debounces { ":debounce" } else { "" };
                pack.text(format!("{}:{}{kind}", escape(&graph.name), escape(key)))
            }
            None => pack.flag(false),
        };
        pack.flag(self.has_receipt).flag(self.debounces);
        Ok(pack.0)
    }
}

/// Runs of one graph, to create in one partition.
#[derive(Clone, Copy)]
pub(crate) struct StartCall<'a> {
    pub(crate) definition: &'a Definition,
    /// What [`StartOptions::pack`] gave.
    pub(crate) options: &'a [u8],
    pub(crate) partition: u8,
    /// One for each of `runs`, each in `partition`.
    pub(crate) ids: &'a [RunId],
    pub(crate) runs: &'a [NewRun],
}

#[derive(Clone)]
pub(crate) enum Started {
    Created,
    /// This run has the key already, so nothing was created.
    Found {
        id: RunId,
        fingerprint: String,
    },
}

impl Store {
    pub(crate) async fn start(&self, start: StartCall<'_>) -> Result<Started> {
        self.with_graph(start.definition, || self.try_start(&start))
            .await
    }

    /// Makes a call that creates runs. It registers their graph if the partition lacks it, and again if a
    /// `clear` comes in between.
    pub(super) async fn with_graph<T, F: Future<Output = Result<T>>>(
        &self,
        definition: &Definition,
        call: impl Fn() -> F,
    ) -> Result<T> {
        let mut first_refusal = None::<Instant>;
        loop {
            match call().await {
                Err(error)
                    if refusal(&error, "NOGRAPH").is_some()
                        && first_refusal
                            .is_none_or(|at| at.elapsed() <= self.db().settings().timeout) => {}
                reply => return reply,
            }
            first_refusal.get_or_insert_with(Instant::now);
            Box::pin(self.register(definition)).await?;
        }
    }

    /// A call of a script that takes the arguments of `start.lua`.
    pub(super) fn start_call(
        &self,
        script: &'static Script,
        start: &StartCall<'_>,
    ) -> ScriptCall<'_> {
        let mut call = self.on_partition(script, start.partition);
        call.push((&start.definition.fingerprint, start.options));
        for (id, run) in start.ids.iter().zip(start.runs) {
            call.push((
                id.text(&mut [0; RunId::LEN]),
                &run.input,
                link::write_all(&run.links),
            ));
        }
        call
    }

    async fn try_start(&self, start: &StartCall<'_>) -> Result<Started> {
        let call = self.start_call(&START, start);
        Ok(
            match self.run_durably::<Option<(String, String)>>(call).await? {
                Some((id, fingerprint)) => Started::Found {
                    id: id.parse()?,
                    fingerprint,
                },
                None => Started::Created,
            },
        )
    }
}

/// Milliseconds since the epoch. An earlier time is as much past as the epoch is.
fn start_time(time: SystemTime) -> Result<u64> {
    let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    if since_epoch > Duration::from_millis(LATEST) {
        let reason = "a run cannot start after the year 9999; check the unit of the time";
        return Err(Error::Refused {
            reason: reason.to_owned(),
        });
    }
    Ok(millis(since_epoch))
}
