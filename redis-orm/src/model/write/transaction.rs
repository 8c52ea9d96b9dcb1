//! Applying several ops all at once or not at all.

use std::collections::HashSet;
use std::sync::Arc;

use super::commit::Mode;
use super::op::Op;
use super::retry::Backoff;
use super::section::Section;
use super::send::send_with;
use super::shared::Shared;
use super::upsert::Upsert;
use crate::common::outbox::{Letter, Outbox};
use crate::model::schema::limits;
use crate::{Db, Error, Result};

/// One record's part in a transaction.
pub(crate) struct Write {
    pub(crate) table: Arc<Shared>,
    pub(crate) op: Op,
    /// What the op was made from, if it is an upsert.
    pub(crate) upsert: Option<Upsert>,
}

/// Applies every write, or gives the error of the first that cannot be applied.
/// With them it stores any `letters`, and gives the outbox that has them.
pub(crate) async fn commit(
    db: &Db,
    mut writes: Vec<Write>,
    letters: &[Letter],
) -> Result<Option<Outbox>> {
    let mut outbox = None;
    let mut backoff = Backoff::new(db.settings().timeout);
    while !writes.is_empty() {
        let (sections, positions) = sections(db, &writes)?;
        let mut arguments = Vec::new();
        if !letters.is_empty() {
            let outbox = outbox.insert(Outbox::beside(
                sections[0].engine.shards.keys.tag(sections[0].shard),
            ));
            outbox.announce(db).await?;
            arguments = outbox.arguments(letters);
        }
        let outcomes = send_with(Mode::All, &sections, &arguments).await?;
        let mut refusals = Vec::from_iter(
            positions
                .into_iter()
                .zip(outcomes)
                .filter_map(|(at, outcome)| Some((at, outcome.err()?))),
        );
        refusals.sort_by_key(|(at, _)| *at);
        // The conflict of an upsert only asks for the stored record to be read.
        let is_final = |(at, error): &&(usize, Error)| {
            writes[*at].upsert.is_none() || !matches!(error, Error::Conflict { .. })
        };
        match (refusals.iter().find(is_final), refusals.first()) {
            (_, None) => break,
            (None, Some(_)) if backoff.again().await => {}
            (Some((_, error)), _) | (None, Some((_, error))) => return Err(error.clone()),
        }
        for (at, _) in refusals {
            let Write { table, op, upsert } = &mut writes[at];
            if let Some(upsert) = upsert {
                *op = upsert.merged_op(&table.engine).await?;
            }
        }
    }
    if writes.is_empty() && !letters.is_empty() {
        outbox
            .insert(Outbox::beside(&db.namespace().colocated("o")))
            .post(db, letters)
            .await?;
    }
    Ok(outbox)
}

/// Checks that one script can take all these ops.
pub(super) fn check_size<'a>(ops: impl Iterator<Item = &'a Op> + Clone) -> Result<()> {
    let what = |unit: &'static str| move || format!("a transaction, in {unit},");
    Error::check_size(ops.clone().count(), limits::TRANSACTION, what("records"))?;
    Error::check_size(
        ops.clone().map(Op::bytes).sum(),
        limits::RECORD,
        what("bytes"),
    )?;
    Error::check_size(
        ops.map(|op| op.work).sum(),
        limits::TRANSACTION_WORK,
        what("fields and index entries"),
    )
}

/// Groups the ops by shard, if one script can take them all. It also gives the position of each op
/// among the writes, in the order of the sections.
fn sections<'a>(db: &Db, writes: &'a [Write]) -> Result<(Vec<Section<'a>>, Vec<usize>)> {
    check_size(writes.iter().map(|write| &write.op))?;
    let refuse = |reason: String| Err(Error::Refused { reason });
    let (mut sections, mut records) = (Vec::<Section<'_>>::new(), HashSet::new());
    let mut section_of = Vec::with_capacity(writes.len());
    for Write { table, op, .. } in writes {
        let engine = &table.engine;
        let (keys, name) = (&engine.shards.keys, &engine.shards.name);
        let shard = keys.shard_of(&op.id);
        engine.shards.redis()?;
        if !Arc::ptr_eq(&table.locks, &db.state()) {
            return refuse(format!(
                "the table {name} is of another connection than the transaction; open it from the same `Db`"
            ));
        }
        if !records.insert(keys.record(&op.id)) {
            return refuse(format!(
                "{name} {:?} is in the transaction twice; write each record once",
                op.id
            ));
        }
        if let Some(first) = sections.first().filter(|_| db.settings().one_slot)
            && first.engine.shards.keys.tag(first.shard) != keys.tag(shard)
        {
            return refuse(format!(
                "{} and {name} {:?} are in different cluster slots; keep a transaction to one table or one scope, with no shards",
                first.engine.shards.name, op.id
            ));
        }
        let same = |section: &Section<'_>| {
            section.engine.shards.keys.key(section.shard, "") == keys.key(shard, "")
        };
        let at = sections.iter().position(same).unwrap_or(sections.len());
        match sections.get_mut(at) {
            Some(section) if std::ptr::eq(section.engine.schema, engine.schema) => {
                section.ops.push(op)
            }
            Some(_) => {
                return refuse(format!(
                    "two models in the transaction share the table {name}; use one"
                ));
            }
            None => sections.push(Section {
                engine,
                shard,
                ops: vec![op],
            }),
        }
        section_of.push(at);
    }
    let mut positions = Vec::from_iter(0..writes.len());
    positions.sort_by_key(|&at| section_of[at]);
    Ok((sections, positions))
}
