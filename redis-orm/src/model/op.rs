//! One change to one record, as the write script takes it.

use super::encode::{Draft, Memo};
use super::engine::Engine;
use super::expiry::millis;
use super::pack::Pack;
use super::row::Row;
use super::schema::Schema;
use crate::Result;
use crate::conn::ScriptCall;
use crate::value::SEPARATOR;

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

#[derive(Default)]
struct Parts<'a> {
    version: Option<&'a [u8]>,
    memo: Option<&'a Memo>,
    claims: &'a [u8],
    removes: Vec<&'a str>,
    sets: &'a [u8],
    /// In milliseconds, or 0.
    lifetime: u64,
    /// Whether a record that exists gets the lifetime too.
    renews: bool,
}

/// Whether a field is indexed by its default. It is then stored too, since the default may change.
fn pins_default(schema: &Schema, draft: &Draft, stored: &Row, at: usize) -> bool {
    schema.fields[at].shape.is_some() && stored.get(at).is_none() && draft.row.get(at).is_some()
}

impl Op {
    fn new(schema: &Schema, kind: Kind, id: &str, parts: Parts<'_>) -> Self {
        let mut terms = Pack::default();
        if parts.version.is_some() || parts.lifetime > 0 || !parts.removes.is_empty() {
            match parts.version {
                Some(version) => terms.text(version),
                None => terms.flag(false),
            };
            terms.number(parts.lifetime).flag(parts.renews);
            match &parts.removes[..] {
                [] => terms.flag(false),
                removes => terms.texts(removes),
            };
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
            Some(ttl) => millis(ttl)?.max(1),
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
                version: None,
                memo,
                claims,
                removes,
                sets,
                lifetime,
                renews,
            },
        ))
    }

    /// Writes the fields in which `draft` differs both from the `stored` row and from what this program
    /// `read` of it, if the record still has its version.
    pub(super) fn save(schema: &Schema, draft: &Draft, stored: &Row, read: &Row) -> Self {
        let changed = |at: &usize| {
            [stored, read]
                .iter()
                .all(|row| draft.row.get(*at) != row.get(*at))
        };
        let version = stored.version();
        let (version, last) = (Some(version), schema.fields.len());
        if !(0..last).any(|at| changed(&at)) {
            // The memo tells a transaction that the record keeps its unique values.
            return Self::new(
                schema,
                Kind::Guard,
                &draft.id,
                Parts {
                    version,
                    memo: Some(&draft.memo),
                    ..Parts::default()
                },
            );
        }
        let (mut sets, mut removes) = (Pack::with_capacity(64), Vec::new());
        for at in (0..last)
            .filter(|at| changed(at) || pins_default(schema, draft, stored, *at))
            .chain([last])
        {
            match draft.row.get(at) {
                Some(text) => _ = sets.text(schema.names[at]).text(text),
                None => removes.push(schema.names[at]),
            }
        }
        let parts = Parts {
            version,
            memo: Some(&draft.memo),
            claims: &draft.claims,
            removes,
            sets: &sets.0,
            ..Parts::default()
        };
        Self::new(schema, Kind::Save, &draft.id, parts)
    }

    /// Writes the entries of `draft`, which was made from the `stored` row.
    pub(super) fn index(schema: &Schema, draft: &Draft, stored: &Row) -> Self {
        let mut sets = Pack::default();
        for at in (0..schema.fields.len()).filter(|&at| pins_default(schema, draft, stored, at)) {
            sets.text(schema.names[at])
                .text(draft.row.get(at).unwrap_or_default());
        }
        let parts = Parts {
            version: Some(stored.version()),
            memo: Some(&draft.memo),
            sets: &sets.0,
            ..Parts::default()
        };
        Self::new(schema, Kind::Index, &draft.id, parts)
    }

    /// Purges what a dead record left. No living one has this version.
    pub(super) fn reclaim(schema: &Schema, id: &str) -> Self {
        Self::delete(schema, id, Some(b"none"))
    }

    pub(super) fn delete(schema: &Schema, id: &str, version: Option<&[u8]>) -> Self {
        Self::new(
            schema,
            Kind::Delete,
            id,
            Parts {
                version,
                ..Parts::default()
            },
        )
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
