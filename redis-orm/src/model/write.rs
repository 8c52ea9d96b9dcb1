//! Sending changes to the write script, and the one place where its answers become errors.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::engine::Engine;
use super::keys::SCHEMA;
use super::limits;
use super::op::{Kind, Op};
use super::pack::Pack;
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
    let mut describe = sections.iter().any(|section| !section.engine.is_verified());
    let notes = loop {
        for section in sections
            .iter()
            .filter(|section| describe && section.engine.keys.shards() > 1)
        {
            if section.stores() && mode != Mode::None {
                Box::pin(section.engine.register(0, true)).await?;
            } else {
                Box::pin(section.engine.verify_shards()).await?;
            }
        }
        let notes = send(mode, sections, describe).await?;
        if describe || !matches!(&notes[..], [(0, ..)]) {
            break notes;
        }
        describe = true;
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
    pub(super) async fn write(&self, mode: Mode, op: &Op) -> Outcome {
        let section = Section {
            engine: self,
            shard: self.keys.shard_of(&op.id),
            ops: vec![op],
        };
        run(mode, &[section]).await?.swap_remove(0)
    }

    /// Applies each op by itself, many to a script.
    pub(super) async fn write_each(&self, ops: &[Op]) -> Vec<Outcome> {
        let mut outcomes: Vec<Outcome> = ops.iter().map(|_| Ok(Vec::new())).collect();
        let mut unreachable: Option<Error> = None;
        for window in self.batches(ops).chunks(WINDOW) {
            let known = &unreachable;
            let replies = join_all(window.iter().map(|(shard, positions)| async move {
                let ops = positions.iter().map(|&at| &ops[at]).collect();
                match known {
                    Some(error) => Err(error.clone()),
                    None => {
                        run(
                            Mode::Each,
                            &[Section {
                                engine: self,
                                shard: *shard,
                                ops,
                            }],
                        )
                        .await
                    }
                }
            }))
            .await;
            for ((_, positions), reply) in window.iter().zip(replies) {
                // Waiting out the time-out for every window would take without bound.
                if let Err(error @ Error::Unavailable { .. }) = &reply {
                    unreachable = Some(error.clone());
                }
                let reply = reply.unwrap_or_else(|error| vec![Err(error); positions.len()]);
                positions
                    .iter()
                    .zip(reply)
                    .for_each(|(&at, outcome)| outcomes[at] = outcome);
            }
        }
        outcomes
    }

    /// The shard, and the positions of the ops, of each script.
    fn batches(&self, ops: &[Op]) -> Vec<(usize, Vec<usize>)> {
        let mut batches: Vec<(usize, Vec<usize>)> = Vec::new();
        // A server may refuse a script for what it stores, so only ops that it treats alike share one.
        let mut open = BTreeMap::new();
        // How many entries a stored list has, for the script to remove, is not known here.
        let unknown = if self.schema.has_collections() {
            limits::ENTRIES / 3
        } else {
            0
        };
        for (at, op) in ops.iter().enumerate() {
            let shard = self.keys.shard_of(&op.id);
            let cost = op.work + if op.kind == Kind::Create { 0 } else { unknown };
            let (batch, work, bytes) = open
                .entry((shard, op.kind.stores(), op.expires))
                .or_insert((0, usize::MAX, 0));
            let fits = work.saturating_add(cost) <= limits::SCRIPT_WORK
                && *bytes + op.bytes() <= limits::SCRIPT_BYTES;
            // A script checks every op before it applies any. It knows that an id cannot be created twice.
            let repeats = || {
                op.kind != Kind::Create
                    && batches[*batch]
                        .1
                        .iter()
                        .any(|&other| ops[other].id == op.id)
            };
            if !fits || repeats() {
                (*batch, *work, *bytes) = (batches.len(), 0, 0);
                batches.push((shard, Vec::new()));
            }
            batches[*batch].1.push(at);
            (*work, *bytes) = (*work + cost, *bytes + op.bytes());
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
