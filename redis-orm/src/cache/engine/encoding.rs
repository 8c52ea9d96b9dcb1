//! Between contents and stored bytes: whether a value is stored, as what, and for how long.

use std::sync::Arc;

use super::state::Engine;
use crate::base::error::Cause;
use crate::cache::schema::{Content, Row};
use crate::cache::store::address::Address;
use crate::cache::store::format::{Encoded, HEADER, Kind, TOP};
use crate::{Error, Result};

/// The most bytes in one encoded row. A script that stores more holds the server for too long.
const LARGEST_VALUE: usize = 2 << 20;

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
) -> Result<Option<Encoded>> {
    let (schema, mut elements) = (&engine.schema, Vec::new());
    let ttl = schema.ttl_of(content);
    let bytes = match content {
        Content::Absent => Kind::Absent.header(schema.shape).to_vec(),
        Content::Row(row) => match encode_row(engine, row, || engine.label(address))? {
            Some(bytes) => bytes,
            None => return Ok(None),
        },
        Content::List(rows) => {
            for (field, row) in Arc::make_mut(rows) {
                let label = || engine.shared.keys.label_in(address, Some(field));
                let Some(bytes) = encode_row(engine, row, label)? else {
                    return Ok(None);
                };
                elements.push((field.clone(), bytes));
            }
            elements.push((
                TOP.to_owned(),
                content.highest_id().to_string().into_bytes(),
            ));
            [&Kind::Complete.header(schema.shape), token.as_bytes()].concat()
        }
    };
    // Entries expire at different times, and the last twentieth of `ttl` is left for copies in memory.
    let ttl = ttl.mul_f64(0.9 + fastrand::f64() / 20.0);
    let ttl_ms = ttl.as_micros().div_ceil(1000) as u64;
    // A deleted element leaves its list even if absences are not remembered.
    let is_stored = ttl_ms > 0 || address.element().is_some();
    Ok(is_stored.then_some(Encoded {
        content: bytes,
        ttl_ms,
        elements,
    }))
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
    let reason = if bytes.len() - HEADER > LARGEST_VALUE {
        "this value is over 2 MiB"
    } else if !faithful {
        "serde would read this value back changed"
    } else {
        return Ok(Some(bytes));
    };
    engine.shared.counters.errors.add();
    tracing::warn!(cache = engine.name(), key = ?label(), "not cached: {reason}");
    Ok(None)
}
