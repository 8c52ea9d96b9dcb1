//! Between contents and stored bytes: whether a value is stored, as what, and for how long.

use std::sync::Arc;
use std::time::Duration;

use super::state::Engine;
use super::stats::Event;
use super::versions::Versions;
use crate::base::error::Cause;
use crate::base::millis::millis;
use crate::cache::schema::{Content, Row, Schema};
use crate::cache::store::address::Address;
use crate::cache::store::conditions::Conditions;
use crate::cache::store::format::{Absence, Encoded, HEADER, Kind, LARGEST_ROW, TOP};
use crate::{Error, Result};

/// A row or an absence, if `bytes` are one that was stored for this type's shape.
pub(super) fn decode(engine: &Engine, bytes: &[u8]) -> Option<Content> {
    let shape = engine.schema.shape;
    match bytes.strip_prefix(&Kind::Row.header(shape)) {
        Some(row) => engine.codec().decode(row).map(Content::Row),
        None => (bytes == Kind::Absent.header(shape)).then_some(Content::Absent),
    }
}

/// `content` as it is stored, or `None` if it is not to be. It leaves in `content` what a hit will give.
pub(super) fn encode(
    engine: &Engine,
    address: &Address,
    content: &mut Content,
    token: &str,
    versions: &Versions,
) -> Result<Option<Encoded>> {
    let Some(versions) = versions.of(engine, address) else {
        as_if_stored(engine, content);
        return Ok(None);
    };
    let (schema, mut elements) = (&engine.schema, Vec::new());
    let (ttl_ms, conditions) = lifetime(schema, content, &versions);
    let wrap = |entry| conditions.around(entry, token);
    let bytes = match content {
        Content::Absent => wrap(Kind::Absent.header(schema.shape).to_vec()),
        Content::Row(row) => match encode_row(engine, row, || engine.label(address))? {
            Some(bytes) => wrap(bytes),
            None => return Ok(None),
        },
        Content::List(rows) => {
            for (field, row) in Arc::make_mut(rows) {
                let label = || engine.shared.keys.label_in(address, Some(field));
                let Some(bytes) = encode_row(engine, row, label)? else {
                    return Ok(None);
                };
                elements.push((field.clone(), wrap(bytes)));
            }
            elements.push((
                TOP.to_owned(),
                content.highest_id().to_string().into_bytes(),
            ));
            let header = Kind::Complete.header(schema.shape);
            [&header, token.as_bytes(), &versions].concat()
        }
    };
    let sizes = elements.iter().map(|(_, element)| element.len());
    engine.shared.sizes.note(sizes.chain([bytes.len()]));
    // A deleted element leaves its list even if absences are not remembered.
    let is_stored = ttl_ms > 0 || address.element().is_some();
    Ok(is_stored.then_some(Encoded {
        content: bytes,
        absence: matches!(content, Content::Absent).then(|| Absence {
            versions,
            list_ttl_ms: shortened(schema.ttl),
        }),
        ttl_ms,
        elements,
    }))
}

/// For how many milliseconds Redis keeps `content`, and on what conditions it is a hit meanwhile.
fn lifetime<'a>(schema: &Schema, content: &Content, versions: &'a [u8]) -> (u64, Conditions<'a>) {
    let ttl = schema.ttl_of(content);
    let fresh = shortened(ttl);
    let stale_below = if fresh > 0 {
        millis(schema.stale_if_error)
    } else {
        0
    };
    let kept = fresh + stale_below;
    let refresh = schema.refresh.filter(|&after| after < ttl);
    // It comes before the end of a lifetime that was shortened, too.
    let refresh = refresh.map(|after| millis(after.min(ttl.mul_f64(0.85))));
    let conditions = Conditions {
        due_below: refresh.map_or(0, |after| kept - after),
        stale_below,
        versions,
    };
    (kept, conditions)
}

/// A little less than `ttl`, in milliseconds. Entries expire at different times, and the last twentieth
/// is left for copies in memory.
fn shortened(ttl: Duration) -> u64 {
    millis(ttl.mul_f64(0.9 + fastrand::f64() / 20.0))
}

/// Leaves in `content`, which will not be stored, what a hit would give. So a caller is given the
/// same whether or not Redis could be used.
pub(super) fn as_if_stored(engine: &Engine, content: &mut Content) {
    let read_back = |row: &mut Row| drop(engine.codec().encode(row, &mut Vec::new()));
    match content {
        Content::Absent => {}
        Content::Row(row) => read_back(row),
        Content::List(rows) => Arc::make_mut(rows)
            .iter_mut()
            .for_each(|(_, row)| read_back(row)),
    }
}

/// A row's bytes, or `None` if they are too many or a hit on them would differ from it.
fn encode_row(
    engine: &Engine,
    row: &mut Row,
    label: impl Fn() -> String,
) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(256);
    bytes.extend(Kind::Row.header(engine.schema.shape));
    let faithful = engine
        .codec()
        .encode(row, &mut bytes)
        .map_err(|source| Error::Encode {
            model: engine.name().to_owned(),
            id: label(),
            field: None,
            source: Cause::new(source),
        })?;
    let reason = if bytes.len() - HEADER > LARGEST_ROW {
        "this value is over 2 MiB"
    } else if !faithful {
        "serde would read this value back changed"
    } else {
        return Ok(Some(bytes));
    };
    engine.count(Event::Error);
    tracing::warn!(cache = engine.name(), key = ?label(), "not cached: {reason}");
    Ok(None)
}
