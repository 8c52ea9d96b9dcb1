//! One change to one record, as the write script takes it.

use super::encode::Draft;
use super::engine::Engine;
use super::expiry::millis;
use super::limits;
use super::pack::Pack;
use super::row::Row;
use super::schema::Schema;
use crate::Result;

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
    pub(super) head: Vec<u8>,
    pub(super) sets: Vec<u8>,
    /// Whether it gives the record a deadline.
    pub(super) expires: bool,
    /// About how many fields and index members it touches.
    pub(super) work: usize,
}

#[derive(Default)]
struct Parts<'a> {
    version: Option<&'a [u8]>,
    memo: &'a [u8],
    claims: &'a [u8],
    removes: Vec<&'a str>,
    sets: Vec<u8>,
    /// In milliseconds, or 0.
    lifetime: u64,
    /// Whether a record that exists gets the lifetime too.
    renews: bool,
}

impl Op {
    fn new(schema: &Schema, kind: Kind, id: &str, parts: Parts<'_>) -> Self {
        let mut head = Pack::with_capacity(48 + id.len() + parts.memo.len() + parts.claims.len());
        head.text(kind.name()).text(id);
        match parts.version {
            Some(version) => head.text(version),
            None => head.flag(false),
        };
        head.text(parts.memo)
            .text(parts.claims)
            .number(parts.lifetime)
            .flag(parts.renews);
        if parts.removes.is_empty() {
            head.flag(false);
        } else {
            head.texts(&parts.removes);
        }
        // A list or a map has any number of entries, and those that a write removes are not known here.
        let unbounded = schema
            .indexes
            .iter()
            .any(|index| index.shape.is_some_and(|shape| shape.collection.is_some()));
        let elements = match (unbounded, kind) {
            (false, _) => 0,
            (true, Kind::Delete) => limits::TRANSACTION_WORK / limits::TRANSACTION / 2,
            (true, _) => parts
                .memo
                .iter()
                .filter(|&&byte| byte == crate::value::SEPARATOR)
                .count(),
        };
        let work = schema.names.len() + schema.indexes.len() + elements;
        Self {
            kind,
            id: id.to_owned(),
            head: head.0,
            sets: parts.sets,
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
        let (memo, claims, sets) = (&draft.memo.0, &draft.claims, draft.row.bytes.clone());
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

    /// Writes the fields in which `draft` differs from `before`, if the record still has `version`.
    pub(super) fn save(schema: &Schema, draft: &Draft, before: &Row, version: &[u8]) -> Self {
        let changed = |at: &usize| draft.row.get(*at) != before.get(*at);
        let (version, last) = (Some(version), schema.fields.len());
        if !(0..last).any(|at| changed(&at)) {
            // The memo tells a transaction that the record keeps its unique values.
            return Self::new(
                schema,
                Kind::Guard,
                &draft.id,
                Parts {
                    version,
                    memo: &draft.memo.0,
                    ..Parts::default()
                },
            );
        }
        let (mut sets, mut removes) = (Pack::with_capacity(64), Vec::new());
        for at in (0..last).filter(changed).chain([last]) {
            match draft.row.get(at) {
                Some(text) => _ = sets.text(schema.names[at]).text(text),
                None => removes.push(schema.names[at]),
            }
        }
        let parts = Parts {
            version,
            memo: &draft.memo.0,
            claims: &draft.claims,
            removes,
            sets: sets.0,
            ..Parts::default()
        };
        Self::new(schema, Kind::Save, &draft.id, parts)
    }

    pub(super) fn index(schema: &Schema, id: &str, memo: &[u8], version: &[u8]) -> Self {
        Self::new(
            schema,
            Kind::Index,
            id,
            Parts {
                version: Some(version),
                memo,
                ..Parts::default()
            },
        )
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
        self.head.len() + self.sets.len()
    }
}
