//! Choosing the partitions of new runs, and storing them in batches.

use std::sync::Arc;

use futures_util::future::join_all;

use super::run::Run;
use crate::base::error::Cause;
use crate::base::token;
use crate::workflow::define::{Definition, NewRun, check_name};
use crate::workflow::store::{Begin, Start, Started, Store};
use crate::workflow::types::{RunId, limits};
use crate::{Error, Result};

/// The script calls that `start_many` has in flight.
const BATCHES_IN_FLIGHT: usize = 4;

/// Creates one run. Under [`Begin::Once`] it may give an earlier run instead.
pub(super) async fn one<W>(
    store: Store,
    definition: &Arc<Definition>,
    run: NewRun,
    begin: Begin,
) -> Result<Run<W>> {
    let partition = store.partition_of(match &begin {
        Begin::Once(key) => {
            check_name(key, "a `start_once` key")?;
            let [a, b, c, d, ..] = sha1_smol::Sha1::from(key).digest().bytes();
            u32::from_be_bytes([a, b, c, d]).into()
        }
        _ => token::number(),
    });
    let id = RunId::generate(partition);
    let start = Start {
        definition,
        begin: &begin,
        partition,
        ids: &[id],
        runs: &[run],
    };
    let (id, definition) = match store.start(start).await? {
        Started::Created => (id, definition.clone()),
        Started::Found { id, fingerprint } => {
            (id, store.definition(partition, &fingerprint).await?)
        }
    };
    Ok(Run::new(store, id, definition))
}

/// Runs that one script call creates.
struct Batch<'a> {
    partition: u8,
    runs: &'a [NewRun],
    ids: Vec<RunId>,
}

/// Starts runs, and gives their ids in order.
pub(super) async fn many(
    store: &Store,
    definition: &Definition,
    runs: &[NewRun],
) -> Result<Vec<RunId>> {
    let mut started = Vec::with_capacity(runs.len());
    for wave in batches(store, definition, runs).chunks(BATCHES_IN_FLIGHT) {
        let calls = wave.iter().map(|batch| {
            store.start(Start {
                definition,
                begin: &Begin::Now,
                partition: batch.partition,
                ids: &batch.ids,
                runs: batch.runs,
            })
        });
        let mut failure = None;
        for (batch, reply) in wave.iter().zip(join_all(calls).await) {
            started.extend(batch.ids.iter().map(|&id| reply.is_ok().then_some(id)));
            // An error that leaves a doubt is the one to report.
            if let Err(error) = reply
                && !matches!(failure, Some(Error::Indeterminate { .. }))
            {
                failure = Some(error);
            }
        }
        if let Some(error) = failure {
            started.resize(runs.len(), None);
            return Err(partly_started(&started, error));
        }
    }
    Ok(started.into_iter().flatten().collect())
}

/// Splits runs into batches, which go to one partition after another from a random one.
fn batches<'a>(store: &Store, definition: &Definition, mut rest: &'a [NewRun]) -> Vec<Batch<'a>> {
    let (mut batches, first) = (Vec::new(), token::number() / 2);
    while !rest.is_empty() {
        let sizes = rest
            .iter()
            .map(|run| (definition.roots + 1, run.input.len()));
        let runs;
        (runs, rest) = rest.split_at(limits::fitting(sizes));
        let partition = store.partition_of(first + batches.len() as u64);
        let ids = runs.iter().map(|_| RunId::generate(partition)).collect();
        batches.push(Batch {
            partition,
            runs,
            ids,
        });
    }
    batches
}

fn partly_started(started: &[Option<RunId>], error: Error) -> Error {
    if started.iter().all(Option::is_none) {
        return error;
    }
    Error::PartlyStarted {
        runs: started
            .iter()
            .map(|id| id.map(|id| id.to_string()))
            .collect(),
        source: Cause::new(error),
    }
}
