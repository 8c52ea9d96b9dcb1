//! Choosing the partitions of new runs, and storing them in batches.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use futures_util::future::join_all;

use super::places::Places;
use super::run::Run;
use crate::base::error::Cause;
use crate::base::key::{escape_into, spread};
use crate::base::token;
use crate::common::batch::Batcher;
use crate::workflow::define::{Definition, NewRun};
use crate::workflow::store::{StartCall, StartOptions, Started, Store};
use crate::workflow::types::{RunId, limits};
use crate::{Error, Result};

/// The script calls that `start_many` has in flight.
const BATCHES_IN_FLIGHT: usize = 4;

/// How many runs in a row a process starts in one partition. They can then share calls, and be claimed together.
const RUNS_IN_A_ROW: u64 = 256;

/// The most bytes of inputs, and of first jobs and links, that a run may have and share a call with others.
const SHARED_BYTES: usize = 16 << 10;
const SHARED_ENTRIES: usize = 8;

type SharedStarts = Batcher<(RunId, NewRun), Started>;

/// The number that decides the partition of a run that may go in any.
pub(super) fn next_partition() -> u64 {
    static STARTED: LazyLock<AtomicU64> =
        LazyLock::new(|| AtomicU64::new((token::number() >> 32) * RUNS_IN_A_ROW));
    STARTED.fetch_add(1, Ordering::Relaxed) / RUNS_IN_A_ROW
}

/// Creates one run. With a `start_once` key it may give an earlier run instead.
pub(super) async fn one<W>(
    store: Store,
    definition: &Arc<Definition>,
    run: NewRun,
    options: &StartOptions,
) -> Result<Run<W>> {
    let partition = match &options.once {
        Some(key) => store.partition_of(spread(key)),
        None => store.partition_of(next_partition()),
    };
    let (id, packed) = (
        RunId::generate(partition).with_notes(run.has_notes()),
        options.pack(store.db(), &definition.graph)?,
    );
    let places = Places::of(&store, definition, options, [(&id, &run)]);
    places.take(&store).await?;
    let batcher = store.db().state::<SharedStarts>();
    let caller = batcher.enter();
    let is_small =
        run.input.len() <= SHARED_BYTES && definition.roots + run.links.len() <= SHARED_ENTRIES;
    let started = if caller.is_in_crowd() && is_small && options.once.is_none() {
        // Runs share a call if they agree in all that the call has once.
        let mut key = store.stem(partition) + ":" + &definition.fingerprint;
        escape_into(&mut key, &packed);
        let (sender, definition) = (store.clone(), definition.clone());
        let send = async move |runs: Vec<(RunId, NewRun)>| {
            let (ids, runs): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
            let start = StartCall {
                definition: &definition,
                options: &packed,
                partition,
                ids: &ids,
                runs: &runs,
            };
            vec![sender.start(start).await; ids.len()]
        };
        caller
            .share(store.db().redis(), &key, (id, run), send)
            .await
    } else {
        store
            .start(StartCall {
                definition,
                options: &packed,
                partition,
                ids: &[id],
                runs: &[run],
            })
            .await
    };
    if matches!(started, Ok(Started::Found { .. }) | Err(Error::Full { .. })) {
        Box::pin(places.give_up(&store)).await;
    }
    Ok(match started? {
        Started::Created => Run::new(store, id, definition.clone()).created(),
        Started::Found { id, fingerprint } => {
            let definition = store.definition(partition, &fingerprint).await?;
            Run::new(store, id, definition)
        }
    })
}

/// Runs that one script call creates.
struct Batch<'a> {
    partition: u8,
    runs: &'a [NewRun],
    /// They are made just before they are stored, since an id tells how long its run has had to appear.
    ids: Vec<RunId>,
}

/// Starts runs, and gives their ids in order.
pub(super) async fn many(
    store: &Store,
    definition: &Definition,
    runs: &[NewRun],
) -> Result<Vec<RunId>> {
    let mut started = Vec::with_capacity(runs.len());
    let options = StartOptions::default().pack(store.db(), &definition.graph)?;
    let mut batches = batches(store, definition, runs);
    // The first goes by itself. If it has to register the graph, later ones would overtake it.
    let alone = batches.len().min(1);
    let (first, rest) = batches.split_at_mut(alone);
    for wave in first
        .chunks_mut(1)
        .chain(rest.chunks_mut(BATCHES_IN_FLIGHT))
    {
        for batch in &mut *wave {
            let id = |run: &NewRun| RunId::generate(batch.partition).with_notes(run.has_notes());
            batch.ids = batch.runs.iter().map(id).collect();
        }
        let runs_of_wave = wave
            .iter()
            .flat_map(|batch| batch.ids.iter().zip(batch.runs));
        let places = Places::of(store, definition, &StartOptions::default(), runs_of_wave);
        if let Err(error) = places.take(store).await {
            started.resize(runs.len(), None);
            return Err(partly_started(&started, error));
        }
        let calls = wave.iter().map(|batch| {
            store.start(StartCall {
                definition,
                options: &options,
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
        // Queueing or indexing a run costs about half of what recording a job does, and a place at a limit more.
        let halves = |run: &NewRun| definition.roots + run.links.len() + 3 * run.limit_keys.len();
        let sizes = rest
            .iter()
            .map(|run| (halves(run).div_ceil(2), run.input.len()));
        let runs;
        (runs, rest) = rest.split_at(limits::fitting(sizes));
        let partition = store.partition_of(first + batches.len() as u64);

        batches.push(Batch {
            partition,
            runs,
            ids: Vec::new(),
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
