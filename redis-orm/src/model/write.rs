//! Sending changes to the write script, and the one place where its answers become errors.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::stream::FuturesOrdered;
use futures_util::{FutureExt, StreamExt};

use super::engine::Engine;
use super::keys::SCHEMA;
use super::limits;
use super::op::{Kind, Op};
use crate::base::pack::Pack;
use crate::conn::{Lifetime, Script, script};
use crate::{Error, Result};

macro_rules! write_script {
    ($access:ident) => {
        script!(
            $access,
            "lua/lib/table.lua",
            "lua/lib/registry.lua",
            "lua/lib/checks.lua",
            "lua/write.lua"
        )
        .deriving_keys()
    };
}
static STORE: Script = write_script!(Writes);
static DELETE: Script = write_script!(Frees);
static CHECK: Script = write_script!(Tidies);

/// The scripts of a batch that are in flight at once.
const WINDOW: usize = 16;
/// The ops of a batch that are encoded, and shared out among scripts, at a time.
const CHUNK: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// Applies the ops that pass their checks.
    Each,
    /// Applies all of them or none.
    All,
    /// Only checks.
    None,
}

/// Ops on one shard of one table.
pub(super) struct Section<'a> {
    pub(super) engine: &'a Engine,
    pub(super) shard: usize,
    pub(super) ops: Vec<&'a Op>,
}

/// The ops of one script, and where each is among all that were given.
#[derive(Default)]
struct Batch {
    shard: usize,
    positions: Vec<usize>,
    ops: Vec<Op>,
}

/// What became of an op: the ids of the records that it replaced, or why it was refused.
pub(super) type Outcome = Result<Vec<String>>;

/// The op's number from 1, a code and two details.
type Note = (usize, String, String, String);

impl Section<'_> {
    fn stores(&self) -> bool {
        self.ops.iter().any(|op| op.kind.stores())
    }
}

/// Runs one script, and gives each op's outcome in order. The sections share a cluster slot.
pub(super) async fn run(mode: Mode, sections: &[Section<'_>]) -> Result<Vec<Outcome>> {
    // Only a call with descriptions can make a table.
    let mut describe = sections.iter().any(|Section { engine, .. }| {
        !engine.is_verified() && (engine.keys.shards() > 1 || !engine.keys.is_listed_by_client())
    });
    let notes = loop {
        if describe {
            break Box::pin(send_described(mode, sections)).await?;
        }
        let notes = send(mode, sections, false).await?;
        describe = matches!(&notes[..], [(0, ..)]);
        if !describe {
            break notes;
        }
    };

    let ops = || {
        sections
            .iter()
            .flat_map(|section| section.ops.iter().map(|op| (section.engine, *op)))
    };
    let mut outcomes: Vec<Outcome> = ops().map(|_| Ok(Vec::new())).collect();
    for (number, code, first, second) in notes {
        let at = number.wrapping_sub(1);
        let (engine, op) = ops()
            .nth(at)
            .ok_or_else(|| Error::server("a note on no write"))?;
        match (&*code, &mut outcomes[at]) {
            ("layout", _) => return Err(engine.keys.mismatch(&first)),
            ("removed", Ok(removed)) => removed.push(first),
            (code, outcome) => *outcome = Err(refusal(engine, op, code, first, second)),
        }
    }
    if mode != Mode::None && outcomes.iter().all(Result::is_ok) {
        sections
            .iter()
            .for_each(|section| section.engine.set_verified());
    }
    Ok(outcomes)
}

async fn send_described(mode: Mode, sections: &[Section<'_>]) -> Result<Vec<Note>> {
    let mut unsharded = Vec::new();
    for section in sections {
        let engine = section.engine;
        if !section.stores() || mode == Mode::None {
            engine.verify_shards().await?;
        } else if engine.keys.shards() > 1 {
            engine.register(0).await?;
        } else {
            engine.keys.list().await?;
            unsharded.push(&engine.keys);
        }
    }
    let notes = send(mode, sections, true).await?;
    for keys in unsharded {
        // The write is done, whatever becomes of this.
        _ = keys.list().await;
    }
    Ok(notes)
}

async fn send(mode: Mode, sections: &[Section<'_>], describe: bool) -> Result<Vec<Note>> {
    let stores = sections.iter().any(Section::stores);
    let (script, name) = match mode {
        Mode::None => (&CHECK, "none"),
        _ => (
            if stores { &STORE } else { &DELETE },
            if mode == Mode::All { "all" } else { "each" },
        ),
    };
    let keys = sections
        .iter()
        .map(|section| section.engine.keys.key(section.shard, SCHEMA));
    let mut call = sections[0]
        .engine
        .keys
        .db
        .redis()
        .script(script, keys)
        .arg(name);
    let mut strictest = Lifetime::Unlimited;
    for section in sections {
        let schema = section.engine.schema;
        if section.ops.iter().any(|op| op.expires) {
            strictest = Lifetime::Limited;
        }
        let mut head = Pack::with_capacity(32 + 2 * schema.signature.len());
        head.text(&schema.layout)
            .text(&schema.signature)
            .flag(section.stores())
            .number(section.ops.len() as u64);
        call.push(&head.0)
            .push(if describe { &schema.descriptions } else { "" });
        for op in &section.ops {
            op.push_to(&mut call);
        }
    }
    if stores && mode != Mode::None {
        call.durable(strictest)
    } else {
        call
    }
    .run()
    .await
}

fn refusal(engine: &Engine, op: &Op, code: &str, first: String, second: String) -> Error {
    let schema = engine.schema;
    let (model, id) = (schema.name(), op.id.clone());
    match code {
        "exists" => Error::Exists { model, id },
        "missing" => Error::NotFound { model, id },
        "conflict" => Error::Conflict { model, id },
        "unique" => Error::Unique {
            model,
            id,
            field: schema.index_name(first.as_bytes()),
            holder: second,
        },
        "unready" => schema.not_ready(first.as_bytes()),
        "large" => Error::TooLarge {
            what: format!(
                "a transaction, in bytes of the index entries that its {model} records have,"
            ),
            size: first.parse().unwrap_or(usize::MAX),
            limit: second.parse().unwrap_or_default(),
        },
        "lacks" => Error::Mismatch {
            name: model,
            reason: format!(
                "the table keeps `{first}` unique, this program does not, and writing {id:?} could break that; \
                 declare the constraint, or remove it with `drop_index`"
            ),
        },
        _ => Error::server(format!("the write script answered {code:?}")),
    }
}

impl Engine {
    /// Applies one op. It succeeds or fails by itself, whichever others it is sent with.
    pub(super) async fn submit(self: &Arc<Self>, op: Op) -> Outcome {
        let caller = self.batcher.enter();
        // A replace removes records that the other ops of a batch may have been checked against.
        if !caller.is_in_crowd() || op.kind == Kind::Replace {
            return self.write(Mode::Each, &op).await;
        }
        let (engine, key) = (self.clone(), self.keys.key(self.keys.shard_of(&op.id), ""));
        let send = move |ops| async move { engine.write_each(ops).await };
        caller.share(self.keys.db.redis(), &key, op, send).await
    }

    pub(super) async fn write(&self, mode: Mode, op: &Op) -> Outcome {
        let section = Section {
            engine: self,
            shard: self.keys.shard_of(&op.id),
            ops: vec![op],
        };
        run(mode, &[section]).await?.swap_remove(0)
    }

    /// Applies each op by itself, many to a script. Later ops are taken while earlier ones are on their way.
    pub(super) async fn write_each(
        &self,
        ops: impl IntoIterator<Item = Op, IntoIter: Send>,
    ) -> Vec<Outcome> {
        let (mut ops, mut outcomes) = (ops.into_iter(), Vec::<Outcome>::new());
        let (mut waiting, mut sent) = (Vec::new().into_iter(), FuturesOrdered::new());
        // Once a server cannot be reached nothing more is sent to it, since each script would wait out
        // the time-out. On a cluster, each shard may have a server of its own.
        let mut outages = BTreeMap::<Option<usize>, Error>::new();
        let server_of = |shard| Some(shard).filter(|_| self.keys.db.redis().is_cluster());
        loop {
            if waiting.len() == 0 {
                let (first, chunk) = (outcomes.len(), Vec::from_iter(ops.by_ref().take(CHUNK)));
                outcomes.resize_with(first + chunk.len(), || Ok(Vec::new()));
                waiting = self.batches(first, chunk).into_iter();
            }
            for batch in waiting.by_ref().take(WINDOW - sent.len()) {
                let server = server_of(batch.shard);
                let written = self.write_batch(batch, outages.get(&server).cloned());
                sent.push_back(written.map(move |written| (server, written)));
            }
            let Some((server, (positions, reply))) = sent.next().await else {
                return outcomes;
            };
            if let Err(error @ Error::Unavailable { .. }) = &reply {
                outages.insert(server, error.clone());
            }
            let reply = reply.unwrap_or_else(|error| vec![Err(error); positions.len()]);
            for (at, outcome) in positions.into_iter().zip(reply) {
                outcomes[at] = outcome;
            }
        }
    }

    async fn write_batch(
        &self,
        batch: Batch,
        outage: Option<Error>,
    ) -> (Vec<usize>, Result<Vec<Outcome>>) {
        let section = Section {
            engine: self,
            shard: batch.shard,
            ops: batch.ops.iter().collect(),
        };
        let reply = match outage {
            Some(error) => Err(error),
            None => run(Mode::Each, &[section]).await,
        };
        (batch.positions, reply)
    }

    /// Shares out ops, whose positions start at `first`.
    fn batches(&self, first: usize, ops: Vec<Op>) -> Vec<Batch> {
        let mut batches: Vec<Batch> = Vec::new();
        // A server may refuse a script for what it stores, so only ops that it treats alike share one.
        let mut open = BTreeMap::new();
        // How many entries a stored list has, for the script to remove, is not known here.
        let unknown = if self.schema.has_collections() {
            limits::SCRIPT_WORK / 3
        } else {
            0
        };
        for (at, op) in (first..).zip(ops) {
            let shard = self.keys.shard_of(&op.id);
            let cost = op.work + if op.kind == Kind::Create { 0 } else { unknown };
            let (batch, work, bytes) = open
                .entry((shard, op.kind.stores(), op.expires))
                .or_insert((0, usize::MAX, 0));
            let fits = work.saturating_add(cost) <= limits::SCRIPT_WORK
                && *bytes + op.bytes() <= limits::SCRIPT_BYTES;
            // A script checks every op before it applies any. It knows that an id cannot be created twice.
            let repeats = || {
                op.kind != Kind::Create && batches[*batch].ops.iter().any(|other| other.id == op.id)
            };
            if !fits || repeats() {
                (*batch, *work, *bytes) = (batches.len(), 0, 0);
                batches.push(Batch {
                    shard,
                    ..Batch::default()
                });
            }
            (*work, *bytes) = (*work + cost, *bytes + op.bytes());
            batches[*batch].positions.push(at);
            batches[*batch].ops.push(op);
        }
        batches
    }
}

/// Whether a delete found its record.
pub(super) fn found(outcome: Outcome) -> Result<bool> {
    match outcome {
        Err(Error::NotFound { .. }) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}
