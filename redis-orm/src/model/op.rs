//! One change to one record, as the write script takes it.

use super::encode::{Draft, Memo};
use super::engine::Engine;
use super::expiry::millis;
use super::row::Row;
use super::schema::{Label, PRIMARY, Schema, VERSION};
use crate::base::pack::Pack;
use crate::conn::ScriptCall;
use crate::value::SEPARATOR;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Create,
    Upsert,
    Replace,
    Save,
    /// Changes nothing, and fails if the record has changed.
    Guard,
    /// Writes the record's index entries again.
    Index,
    Delete,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Upsert => "upsert",
            Self::Replace => "replace",
            Self::Save => "save",
            Self::Guard => "guard",
            Self::Index => "index",
            Self::Delete => "delete",
        }
    }

    /// Whether it may add data, so that a full server refuses it.
    pub(super) fn stores(self) -> bool {
        !matches!(self, Self::Guard | Self::Delete)
    }
}

#[derive(Debug)]
pub(super) struct Op {
    pub(super) kind: Kind,
    pub(super) id: String,
    /// The memo, the claims, the fields to set, the terms and the index members, one after another.
    arguments: Vec<u8>,
    /// Those of all but the last.
    lengths: [usize; 4],
    /// Whether it gives the record a deadline.
    pub(super) expires: bool,
    /// About how many fields and index members it writes.
    pub(super) work: usize,
}

/// What a record must still have for an op to be applied.
enum Expected<'a> {
    Version(&'a [u8]),
    /// The texts that this row has in the fields at these positions.
    Texts(&'a Row, &'a [usize]),
}

#[derive(Default)]
struct Parts<'a> {
    expected: Option<Expected<'a>>,
    memo: Option<&'a Memo>,
    claims: &'a [u8],
    removes: Vec<&'a str>,
    sets: &'a [u8],
    /// In milliseconds, or 0.
    lifetime: u64,
    /// Whether a record that exists gets the lifetime too.
    renews: bool,
    /// The defaults to store, by their fields' positions.
    pins: &'a [(usize, &'a [u8])],
    /// The indexes in which the record keeps the entries that it has.
    keeps: Vec<Label>,
}

/// Those of the `fields` that are indexed by their defaults, with these. They are stored too, since a default may change.
fn pins<'a>(
    schema: &Schema,
    draft: &'a Draft,
    stored: &Row,
    fields: impl Iterator<Item = usize>,
) -> Vec<(usize, &'a [u8])> {
    fields
        .filter(|&at| schema.fields[at].shape.is_some() && stored.get(at).is_none())
        .filter_map(|at| Some((at, draft.row.get(at)?)))
        .collect()
}

impl Op {
    fn new(schema: &Schema, kind: Kind, id: &str, parts: Parts<'_>) -> Self {
        let mut terms = Pack::default();
        if parts.expected.is_some() || parts.lifetime > 0 || !parts.removes.is_empty() {
            match parts.expected {
                Some(Expected::Version(version)) => terms.text(version),
                Some(Expected::Texts(row, fields)) => {
                    let list = terms.list(2 * fields.len());
                    fields.iter().fold(list, |list, &at| match row.get(at) {
                        Some(text) => list.text(schema.names[at]).text(text),
                        None => list.text(schema.names[at]).flag(false),
                    })
                }
                None => terms.flag(false),
            };
            terms.number(parts.lifetime).flag(parts.renews);
            match &parts.removes[..] {
                [] => terms.flag(false),
                removes => terms.texts(removes),
            };
            if !parts.keeps.is_empty() || !parts.pins.is_empty() {
                terms.texts(&parts.keeps);
            }
            if !parts.pins.is_empty() {
                terms.list(parts.pins.len());
                for &(at, text) in parts.pins {
                    let label = schema.indexes[schema.index_of[at]].label;
                    terms.list(3).text(schema.names[at]).text(text).text(label);
                }
            }
        }
        let claims = parts.claims.strip_suffix(&[SEPARATOR]).unwrap_or_default();
        let memo = parts.memo.map_or(&[][..], |memo| &memo.0);
        let pieces = [memo, claims, parts.sets, &terms.0];
        let lengths = pieces.map(<[u8]>::len);
        let mut arguments = Pack::with_capacity(lengths.iter().sum::<usize>() + 2 * memo.len());
        pieces
            .iter()
            .for_each(|piece| arguments.0.extend_from_slice(piece));
        let mut entries = 0;
        for member in parts
            .memo
            .iter()
            .flat_map(|memo| memo.members(id.as_bytes()))
        {
            arguments.text("0").joined(&member);
            entries += 1;
        }
        let work = schema.names.len() + 1 + entries.max(schema.indexes.len());
        Self {
            kind,
            id: id.to_owned(),
            arguments: arguments.0,
            lengths,
            expires: parts.lifetime > 0,
            work,
        }
    }

    /// A create, an upsert or a replace.
    pub(super) fn put(engine: &Engine, kind: Kind, draft: &Draft) -> Result<Self> {
        let (schema, renews) = (engine.schema, engine.ttl.is_some());
        let lifetime = match engine.ttl {
            Some(ttl) if ttl.is_zero() => {
                let (name, id) = (schema.name(), &draft.id);
                return Err(Error::Refused {
                    reason: format!(
                        "{name} {id:?} was not written, since a lifetime of zero keeps nothing; give `with_ttl` a longer one"
                    ),
                });
            }
            Some(ttl) => millis(ttl)?,
            None => schema.options.ttl,
        };
        let absent = schema
            .names
            .iter()
            .zip(&draft.row.spans)
            .filter(|(_, span)| span.is_none());
        let removes = if kind == Kind::Upsert {
            absent.map(|(name, _)| *name).collect()
        } else {
            Vec::new()
        };
        let (memo, claims, sets) = (Some(&draft.memo), &draft.claims, &draft.row.bytes);
        Ok(Self::new(
            schema,
            kind,
            &draft.id,
            Parts {
                memo,
                claims,
                removes,
                sets,
                lifetime,
                renews,
                ..Parts::default()
            },
        ))
    }

    /// Writes the fields in which `draft` differs both from the `stored` row and from what this program
    /// `read` of it, if the record still has its version. If there are any, it also gives the row to
    /// compare the next save with.
    pub(super) fn save(
        schema: &Schema,
        draft: Draft,
        stored: &Row,
        read: &Row,
    ) -> (Self, Option<Row>) {
        let changed = |at: &usize| {
            [stored, read]
                .iter()
                .all(|row| draft.row.get(*at) != row.get(*at))
        };
        let expected = Some(Expected::Version(stored.version()));
        let last = schema.fields.len();
        if !(0..last).any(|at| changed(&at)) {
            // The memo tells a transaction that the record keeps its unique values.
            let parts = Parts {
                expected,
                memo: Some(&draft.memo),
                ..Parts::default()
            };
            return (Self::new(schema, Kind::Guard, &draft.id, parts), None);
        }
        let (mut sets, mut removes) = (Pack::with_capacity(64), Vec::new());
        for at in (0..last).filter(changed).chain([last]) {
            match draft.row.get(at) {
                Some(text) => _ = sets.text(schema.names[at]).text(text),
                None => removes.push(schema.names[at]),
            }
        }
        // The entries of a constraint whose fields stay as they are may be waiting to be mended.
        let mut claims = Vec::new();
        for claim in draft.claims.split_inclusive(|&byte| byte == SEPARATOR) {
            let index = schema.index(&claim[..PRIMARY.len()]);
            if index.is_some_and(|index| index.fields.iter().any(changed)) {
                claims.extend_from_slice(claim);
            }
        }
        let pins = pins(schema, &draft, stored, (0..last).filter(|at| !changed(at)));
        let parts = Parts {
            expected,
            memo: Some(&draft.memo),
            claims: &claims,
            removes,
            sets: &sets.0,
            pins: &pins,
            ..Parts::default()
        };
        let op = Self::new(schema, Kind::Save, &draft.id, parts);
        // The script may put off storing a default, so the next save sends it again.
        let pinned = Vec::from_iter(pins.iter().map(|(at, _)| *at));
        let mut row = draft.row;
        pinned.into_iter().for_each(|at| row.spans[at] = None);
        (op, Some(row))
    }

    /// Writes the entries that `draft` has in these indexes, if their fields are still as in the `stored`
    /// row that it was made from.
    pub(super) fn index(schema: &Schema, draft: &Draft, stored: &Row, labels: &[Label]) -> Self {
        let (fields, mut sets) = (schema.fields_of(labels), Pack::default());
        let pins = pins(schema, draft, stored, fields.iter().copied());
        if !pins.is_empty() {
            sets.text(VERSION).text(draft.row.version());
        }
        let mut keeps = schema.labels();
        keeps.retain(|label| *label != PRIMARY && !labels.contains(label));
        let memo = draft.memo.without(&keeps);
        let parts = Parts {
            expected: Some(Expected::Texts(stored, &fields)),
            memo: Some(&memo),
            sets: &sets.0,
            pins: &pins,
            keeps,
            ..Parts::default()
        };
        Self::new(schema, Kind::Index, &draft.id, parts)
    }

    /// Purges what a dead record left. No living one has this version.
    pub(super) fn reclaim(schema: &Schema, id: &str) -> Self {
        Self::delete(schema, id, Some(b"none"))
    }

    pub(super) fn delete(schema: &Schema, id: &str, version: Option<&[u8]>) -> Self {
        let parts = Parts {
            expected: version.map(Expected::Version),
            ..Parts::default()
        };
        Self::new(schema, Kind::Delete, id, parts)
    }

    /// Deletes a record if the fields at these positions are still as in the `stored` row.
    pub(super) fn delete_while(schema: &Schema, id: &str, stored: &Row, fields: &[usize]) -> Self {
        let parts = Parts {
            expected: Some(Expected::Texts(stored, fields)),
            ..Parts::default()
        };
        Self::new(schema, Kind::Delete, id, parts)
    }

    pub(super) fn bytes(&self) -> usize {
        self.lengths.iter().sum()
    }

    pub(super) fn push_to(&self, call: &mut ScriptCall<'_>) {
        call.push(self.kind.name()).push(&self.id);
        let mut rest = &self.arguments[..];
        for length in self.lengths {
            call.push(rest.split_off(..length).unwrap_or_default());
        }
        call.push(rest);
    }
}
