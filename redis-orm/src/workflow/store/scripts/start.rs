//! Creating runs.

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::base::key::escape;
use crate::conn::{Script, script};
use crate::workflow::define::{Definition, NewRun};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::handle::refusal;
use crate::workflow::store::link;
use crate::workflow::store::packed::status_code;
use crate::workflow::types::time::{LATEST, millis};
use crate::workflow::types::{RunId, RunStatus};
use crate::{Error, Result};

script! {
    static START = linked(Script::writes("workflow/store/scripts/start.lua"));
}

/// How new runs begin.
pub(crate) enum Begin {
    Now,
    /// They wait to be started.
    Prepared,
    At(SystemTime),
    /// The one run starts now, unless the workflow has a run with this key.
    Once(String),
}

/// Runs of one graph, to create in one partition.
pub(crate) struct Start<'a> {
    pub(crate) definition: &'a Definition,
    pub(crate) begin: &'a Begin,
    pub(crate) partition: u8,
    /// One for each of `runs`, each in `partition`.
    pub(crate) ids: &'a [RunId],
    pub(crate) runs: &'a [NewRun],
}

pub(crate) enum Started {
    Created,
    /// This run has the key of [`Begin::Once`] already, so nothing was created.
    Found {
        id: RunId,
        fingerprint: String,
    },
}

impl Store {
    /// Registers the graph first if the partition lacks it, and again if a `clear` comes in between.
    pub(crate) async fn start(&self, start: Start<'_>) -> Result<Started> {
        let mut first_refusal = None::<Instant>;
        loop {
            let reply = self.try_start(&start).await;
            if !matches!(&reply, Err(error) if refusal(error, "NOGRAPH").is_some())
                || first_refusal.is_some_and(|at| at.elapsed() > self.db().settings().timeout)
            {
                return reply;
            }
            first_refusal.get_or_insert_with(Instant::now);
            Box::pin(self.register(start.definition)).await?;
        }
    }

    async fn try_start(&self, start: &Start<'_>) -> Result<Started> {
        let graph = &start.definition.graph;
        let (mut status, mut at, mut once) = (RunStatus::Running, String::new(), String::new());
        match start.begin {
            Begin::Now => {}
            Begin::Prepared => status = RunStatus::Prepared,
            Begin::At(time) => at = start_time(*time)?.to_string(),
            Begin::Once(key) => once = format!("{}:{}", escape(&graph.name), escape(key)),
        }
        let ttl = graph.ttl_ms.or(self.db().settings().run_ttl.map(millis));
        let ttl = ttl.map_or(-1, |ttl| ttl as i64);
        let mut call = self.on_partition(&START, start.partition);
        call.push((
            &start.definition.fingerprint,
            status_code(status),
            ttl,
            at,
            once,
        ));
        for (id, run) in start.ids.iter().zip(start.runs) {
            let link = graph.link.as_ref().zip(run.link.as_ref());
            let link = link.map(|(link, id)| link::write(&link.label, id));
            call.push((
                id.text(&mut [0; RunId::LEN]),
                &run.input,
                link.unwrap_or_default(),
            ));
        }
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
