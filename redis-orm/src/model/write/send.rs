//! Sending ops in one script call, and the one place where its notes become errors.

use super::commit::{Commit, Mode, Note, Refusal, Reply};
use super::op::Op;
use super::referrers::note_removals;
use super::section::Section;
use crate::model::schema::limits;
use crate::model::store::copies::Afterwards;
use crate::model::store::directory;
use crate::model::store::engine::Engine;
use crate::model::store::register::Register;
use crate::{Error, Result};

/// What became of an op: the ids of the records that it replaced, or why it was refused.
pub(crate) type Outcome = Result<Vec<String>>;

/// Whether a delete found its record.
pub(crate) fn found(outcome: Outcome) -> Result<bool> {
    match outcome {
        Err(Error::NotFound { .. }) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

/// Applies one op, in a call of its own.
pub(crate) async fn apply(engine: &Engine, op: &Op) -> Outcome {
    send_one(engine, Mode::Each, op).await
}

/// Gives the error that applying an op would, and changes nothing.
pub(super) async fn check(engine: &Engine, op: &Op) -> Result<()> {
    send_one(engine, Mode::Check, op).await.map(drop)
}

async fn send_one(engine: &Engine, mode: Mode, op: &Op) -> Outcome {
    let section = Section {
        engine,
        shard: engine.shards.keys.shard_of(&op.id),
        ops: vec![op],
    };
    send(mode, &[section]).await?.swap_remove(0)
}

/// Gives each op's outcome, in order.
pub(super) fn send<'a>(
    mode: Mode,
    sections: &'a [Section<'a>],
) -> impl Future<Output = Result<Vec<Outcome>>> {
    send_with(mode, sections, &[])
}

/// The same, with the letters that are stored in an outbox if the ops are applied.
pub(super) async fn send_with(
    mode: Mode,
    sections: &[Section<'_>],
    letters: &[&[u8]],
) -> Result<Vec<Outcome>> {
    let _forget = Afterwards(|| {
        for Section { engine, ops, .. } in sections {
            engine.forget(ops.iter().map(|op| &*op.id));
        }
    });
    // A call that may make a table needs the descriptions of its indexes. They go with an engine's first write, to
    // save a round trip. A root table must also be listed first, so there they wait until the script asks for them.
    let may_be_new = |Section { engine, .. }: &Section<'_>| {
        !engine.is_verified()
            && (engine.shards.is_sharded() || !directory::is_kept_by_client(&engine.shards))
    };
    let mut reply = Reply::NeedsDescriptions;
    if !sections.iter().any(may_be_new) {
        reply = Commit {
            mode,
            sections,
            describes: false,
            letters,
        }
        .send()
        .await?;
    }
    if matches!(reply, Reply::NeedsDescriptions) {
        reply = Box::pin(send_described(mode, sections, letters)).await?;
    }

    let ops = || {
        sections
            .iter()
            .flat_map(|section| section.ops.iter().map(|op| (section.engine, *op)))
    };
    let op_at = |at| {
        ops()
            .nth(at)
            .ok_or_else(|| Error::server("a note on no write"))
    };
    let notes = match reply {
        Reply::Notes(notes) => notes,
        Reply::OtherLayout(at, stored) => return Err(op_at(at)?.0.shards.mismatch(&stored)),
        Reply::NeedsDescriptions => {
            return Err(Error::server(
                "the write script asked for what it was given",
            ));
        }
    };
    let mut outcomes: Vec<Outcome> = ops().map(|_| Ok(Vec::new())).collect();
    for (at, note) in notes {
        let (engine, op) = op_at(at)?;
        match (note, &mut outcomes[at]) {
            (Note::Listing(listing), _) => {
                Box::pin(directory::follow(&engine.shards, &listing)).await
            }
            (Note::Removed(id), Ok(removed)) => {
                engine.forget([&*id]);
                removed.push(id);
            }
            (Note::Removed(_), Err(_)) => {}
            (Note::Cascaded { table, listing }, _) => {
                Box::pin(note_removals(engine, &table, &listing)).await
            }

            (Note::Refused(refusal), outcome) => *outcome = Err(error_of(engine, op, refusal)),
        }
    }
    if mode != Mode::Check && outcomes.iter().all(Result::is_ok) {
        sections
            .iter()
            .for_each(|section| section.engine.set_verified());
    }
    Ok(outcomes)
}

/// Sends a call that can make a table.
async fn send_described(mode: Mode, sections: &[Section<'_>], letters: &[&[u8]]) -> Result<Reply> {
    let mut making = Vec::new();
    for section @ Section { engine, .. } in sections {
        if section.stores() && mode != Mode::Check {
            engine.check_relations()?;
            announce(engine).await?;
            making.push(engine);
        } else {
            engine.verify_shards().await?;
        }
    }
    let reply = Commit {
        mode,
        sections,
        describes: true,
        letters,
    }
    .send()
    .await?;
    let is_listed = matches!(&reply, Reply::Notes(notes) if notes.iter().any(|(_, note)| matches!(note, Note::Listing(_))));
    for engine in making {
        // A `clear` may have found the table empty in between, and undone the announcement. Or the write
        // was refused, and made no table. An error here is ignored, since the write has its outcome.
        if engine.shards.is_sharded() {
            _ = announce(engine).await;
        } else if !is_listed && directory::is_kept_by_client(&engine.shards) {
            directory::follow(&engine.shards, directory::FOR_GOOD).await;
        }
    }
    Ok(reply)
}

/// Stores what makes a table known, where the write script cannot reach it.
async fn announce(engine: &Engine) -> Result<()> {
    match engine.shards.is_sharded() {
        true => Register::indexes_of(engine.schema)
            .send(&engine.shards, 0)
            .await
            .map(drop),
        false => directory::list(&engine.shards).await,
    }
}

fn error_of(engine: &Engine, op: &Op, refusal: Refusal) -> Error {
    let schema = engine.schema;
    let (model, id) = (schema.name(), op.id.clone());
    let too_large = |unit, size, limit| Error::TooLarge {
        what: format!("a transaction, in {unit} that its records have already,"),
        size,
        limit,
    };
    match refusal {
        Refusal::Dangling { label, target } => schema.dangling(label.as_bytes(), &id, &target),
        Refusal::Needed {
            obstacle,
            table,
            referrer,
        } => obstacle.error(&engine.shards, &id, &table, &referrer),
        Refusal::Exists => Error::Exists { model, id },
        Refusal::Missing => Error::NotFound { model, id },
        Refusal::Conflict => Error::Conflict { model, id },
        Refusal::WrongType => schema.not_a_hash(&id),
        Refusal::Taken { label, holder } => Error::Unique {
            model,
            id,
            field: schema.index_name(label.as_bytes()),
            holder,
        },
        Refusal::NotReady { label } => schema.not_ready(label.as_bytes()),
        Refusal::LacksConstraint(name) => Error::Mismatch {
            name: model,
            reason: format!(
                "the table keeps `{name}` unique or has `on_delete` on it, this program does not, and writing {id:?} could break that; \
                 declare the constraint, or remove it with `drop_index`"
            ),
        },
        Refusal::ManyBytes(size) => too_large("bytes of the index entries", size, limits::RECORD),
        Refusal::ManyEntries(size) => {
            too_large("the index entries", size, limits::TRANSACTION_OLD_ENTRIES)
        }
    }
}
