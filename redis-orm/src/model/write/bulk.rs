//! Applying any number of ops, each by itself, in calls of a bounded size.

use std::collections::BTreeMap;

use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};

use super::commit::Mode;
use super::op::{Kind, Op};
use super::section::Section;
use super::send::{Outcome, send};
use crate::model::schema::limits;
use crate::model::store::engine::Engine;
use crate::{Error, Result};

/// The calls that are in flight at once.
const WINDOW: usize = 16;
/// The ops that are encoded, and shared out among calls, at a time.
const CHUNK: usize = 2048;

/// The ops of one call.
#[derive(Default)]
struct Batch {
    shard: usize,
    /// Where each op is among all that were given.
    positions: Vec<usize>,
    ops: Vec<Op>,
    work: usize,
    bytes: usize,
}

impl Batch {
    fn has_room_for(&self, op: &Op, work: usize) -> bool {
        // A script checks every op before it applies any, so it cannot take two on one record. Creates
        // are the exception: it refuses the second.
        self.work + work <= limits::BATCH_WORK
            && self.bytes + op.bytes() <= limits::SCRIPT_BYTES
            && (op.kind == Kind::Create || self.ops.iter().all(|other| other.id != op.id))
    }
}

/// Gives each op's outcome, in order. Later ops are taken while earlier ones are on their way.
pub(crate) async fn apply_each(
    engine: &Engine,
    ops: impl IntoIterator<Item = Op, IntoIter: Send>,
) -> Vec<Outcome> {
    let (mut ops, mut outcomes) = (ops.into_iter(), Vec::<Outcome>::new());
    let (mut waiting, mut sent) = (Vec::new().into_iter(), FuturesOrdered::new());
    // Once a server cannot be reached nothing more is sent to it, since each script would wait out
    // the time-out. On a cluster, each shard may have a server of its own.
    let mut outages = BTreeMap::<Option<usize>, Error>::new();
    let server_of = |shard| Some(shard).filter(|_| engine.shards.is_cluster);
    // A call that must be sent again is overtaken by later ones. The first call to a table is the likeliest to be,
    // and a record must never overtake the one that it refers to.
    let refers_to_itself = engine.schema.own_relations().next().is_some();
    let widest = if refers_to_itself { 1 } else { WINDOW };
    let mut window = if engine.is_verified() || engine.shards.is_sharded() {
        widest
    } else {
        1
    };
    loop {
        if waiting.len() == 0 {
            let (first, chunk) = (outcomes.len(), Vec::from_iter(ops.by_ref().take(CHUNK)));
            outcomes.resize_with(first + chunk.len(), || Ok(Vec::new()));
            waiting = batches(engine, first, chunk).into_iter();
        }
        for batch in waiting.by_ref().take(window - sent.len()) {
            let server = server_of(batch.shard);
            let written = apply_batch(engine, batch, outages.get(&server).cloned());
            sent.push_back(written.map(move |written| (server, written)));
        }
        let Some((server, (positions, reply))) = sent.next().await else {
            return outcomes;
        };
        window = widest;
        if let Err(error @ Error::Unavailable { .. }) = &reply {
            outages.insert(server, error.clone());
        }
        let reply = reply.unwrap_or_else(|error| vec![Err(error); positions.len()]);
        for (at, outcome) in positions.into_iter().zip(reply) {
            outcomes[at] = outcome;
        }
    }
}

async fn apply_batch(
    engine: &Engine,
    batch: Batch,
    outage: Option<Error>,
) -> (Vec<usize>, Result<Vec<Outcome>>) {
    let section = Section {
        engine,
        shard: batch.shard,
        ops: batch.ops.iter().collect(),
    };
    let reply = match outage {
        Some(error) => Err(error),
        None => send(Mode::Each, &[section]).await,
    };
    (batch.positions, reply)
}

/// Shares out ops, whose positions start at `first`.
fn batches(engine: &Engine, first: usize, ops: Vec<Op>) -> Vec<Batch> {
    let mut batches: Vec<Batch> = Vec::new();
    // The batch that is being filled for each shard. A server may refuse a script for what it stores,
    // so only ops that it treats alike share one.
    let mut open = BTreeMap::<_, usize>::new();
    // A stored list may have any number of entries for the script to remove.
    let old_work = match engine.schema.has_collections() {
        true => limits::BATCH_WORK / 3,
        false => 0,
    };
    for (position, op) in (first..).zip(ops) {
        let shard = engine.shards.keys.shard_of(&op.id);
        let work = op.work + if op.kind == Kind::Create { 0 } else { old_work };
        let at = open
            .entry((shard, op.kind.stores(), op.expires))
            .or_insert(usize::MAX);
        if !batches
            .get(*at)
            .is_some_and(|batch| batch.has_room_for(&op, work))
        {
            *at = batches.len();
            batches.push(Batch {
                shard,
                ..Batch::default()
            });
        }
        let batch = &mut batches[*at];
        batch.work += work;
        batch.bytes += op.bytes();
        batch.positions.push(position);
        batch.ops.push(op);
    }
    batches
}
