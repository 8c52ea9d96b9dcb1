//! The three calls that a worker makes to a partition.

use std::rc::Rc;
use std::sync::Arc;

use redis::Value;

use super::Settings;
use super::claim::Claim;
use super::repertoire::Repertoire;
use super::verdict::Verdict;
use crate::Result;
use crate::base::millis::millis;
use crate::workflow::limits;
use crate::workflow::store::{RENEW, SWEEP, Store, TURN};

/// How an attempt ended, waiting to be recorded.
pub(super) struct Report {
    pub(super) claim: Arc<Claim>,
    pub(super) verdict: Verdict,
    /// How many tasks its lease claimed.
    pub(super) lease_size: usize,
    /// No other task of its lease is left to report, so any that Redis still holds is handed back.
    pub(super) ends_lease: bool,
}

impl Report {
    /// The jobs that recording it may touch, and its bytes.
    pub(super) fn size(&self) -> (usize, usize) {
        let definition = &self.claim.served.definition;
        let released = definition.next[self.claim.position].len() + definition.handlers;
        match &self.verdict {
            Verdict::Succeeded(output) => (2 + released, output.len()),
            _ => (4 + released, 0),
        }
    }
}

pub(super) enum Call {
    /// Records some results, and claims up to `room` tasks from `lanes`, in order.
    Turn {
        token: String,
        reports: Vec<Report>,
        lanes: Vec<Rc<str>>,
        room: usize,
    },
    /// Upkeep, which also hands back the tasks of an `abandoned` lease.
    Sweep {
        take_over: bool,
        abandoned: Option<String>,
    },
    /// Renews these tasks' leases, and asks which are no longer wanted.
    Renew(Vec<Arc<Claim>>),
}

#[derive(Default)]
pub(super) struct Answer {
    /// For each lane asked, its claims as the script gives them.
    pub(super) claims: Vec<Vec<Value>>,
    /// The lanes that are not empty, each with the milliseconds until it is due.
    pub(super) lanes: Option<Vec<(String, u64)>>,
    /// The numbers of the renewed claims that are no longer wanted.
    pub(super) unwanted: Vec<u64>,
    /// The sweep has more to do.
    pub(super) unfinished: bool,
}

pub(super) struct Caller {
    /// Over the coordinator's own connections.
    pub(super) store: Store,
    pub(super) settings: Settings,
    pub(super) repertoire: Repertoire,
}

impl Caller {
    pub(super) async fn make(&self, partition: u8, call: &Call) -> Result<Answer> {
        let (store, lease) = (&self.store, millis(self.settings.lease));
        let mut answer = Answer::default();
        match call {
            Call::Turn {
                token,
                reports,
                lanes,
                room,
            } => {
                let mut call = store.on_partition(&TURN, partition);
                call.push((token, lease, room, self.settings.skip_delays, lanes.len()));
                for lane in lanes {
                    call.push(&**lane);
                }
                for group in reports.chunk_by(|a, b| a.claim.lease == b.claim.lease) {
                    let ends = group.iter().any(|report| report.ends_lease);
                    call.push((
                        &*group[0].claim.lease,
                        group[0].lease_size,
                        ends,
                        group.len(),
                    ));
                    for Report { claim, verdict, .. } in group {
                        call.push(&claim.task);
                        match verdict {
                            Verdict::Succeeded(output) => call.push(("S", output)),
                            Verdict::Skipped => call.push(("K", "")),
                            Verdict::FannedOut(items) => call.push(("X", items)),
                            Verdict::Failed(error) => call.push(("F", error)),
                            Verdict::Retry(delay, error) => call.push((format!("R{delay}"), error)),
                            Verdict::Later(delay, error) => call.push((format!("L{delay}"), error)),
                        };
                    }
                }
                (answer.claims, answer.lanes) = store.write(call).await?;
            }
            Call::Sweep {
                take_over,
                abandoned,
            } => {
                let call = store
                    .on_partition(&SWEEP, partition)
                    .arg((take_over, abandoned));
                (answer.unfinished, answer.lanes) = store.read(call).await?;
            }
            Call::Renew(claims) => {
                for claims in claims.chunks(limits::SCRIPT_JOBS) {
                    let mut call = store.on_partition(&RENEW, partition).arg(lease);
                    for claim in claims {
                        call.push((&claim.task, &*claim.lease));
                    }
                    let wanted: Vec<bool> = store.read(call).await?;
                    let unwanted = claims.iter().zip(wanted).filter(|(_, wanted)| !wanted);
                    answer
                        .unwanted
                        .extend(unwanted.map(|(claim, _)| claim.number));
                }
            }
        }
        if let Some(lanes) = &answer.lanes {
            self.repertoire.learn(store, partition, lanes).await;
        }
        Ok(answer)
    }
}
