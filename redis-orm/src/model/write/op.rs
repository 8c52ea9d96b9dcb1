//! One change to one record, as `commit.lua` takes it.

use crate::Result;
use crate::base::lua::codes;
use crate::base::pack::Pack;
use crate::model::schema::encoded::Encoded;
use crate::model::schema::limits;
use crate::model::schema::member::{Label, PRIMARY};
use crate::model::schema::memo::Memo;
use crate::model::schema::row::Row;
use crate::model::schema::spec::{Schema, VERSION};
use crate::value::SEPARATOR;

codes! {
    /// What an op does.
    pub(crate) enum Kind {
        Create as CREATE = "create",
        Upsert as UPSERT = "upsert",
        Replace as REPLACE = "replace",
        Save as SAVE = "save",
        /// Changes nothing, and fails if the record has changed.
        Guard as GUARD = "guard",
        /// Writes the record's index entries again.
        Reindex as REINDEX = "reindex",
        Delete as DELETE = "delete",
    }
}

impl Kind {
    /// Whether it may add data, so that a full server refuses it.
    pub(super) fn stores(self) -> bool {
        !matches!(self, Self::Guard | Self::Delete)
    }
}

/// The lifetime that a write gives a record.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Ttl {
    /// It is 0 for a record that does not expire.
    pub(crate) millis: u64,
    /// Whether a record that exists already gets it too.
    pub(crate) renews: bool,
    /// Whether `millis` count from the epoch, and not from now.
    pub(crate) is_deadline: bool,
}

#[derive(Debug, Clone)]
pub(crate) struct Op {
    pub(super) kind: Kind,
    pub(super) id: String,
    /// The record's new index entries.
    pub(super) memo: Memo,
    /// The entries that the script must find no other record to have.
    unique_entries: Memo,
    /// The packed names and texts of the fields to set.
    pub(super) sets: Vec<u8>,
    /// What a plain create lacks, packed. The first is what the op expects of the record.
    pub(super) options: Vec<u8>,
    /// Whether it gives the record a deadline.
    pub(super) expires: bool,
    /// About how many fields and index members it writes.
    pub(super) work: usize,
}

/// What a record must still have for an op to be applied.
enum Expected<'a> {
    Version(&'a [u8]),
    /// The stored texts that this row has in the fields at these positions.
    Texts(&'a Row, &'a [usize]),
}

/// An op before it is packed.
#[derive(Default)]
struct Parts<'a> {
    memo: Option<&'a Memo>,
    /// The entries that the script must find no other record to have.
    unique_entries: &'a [u8],
    /// The packed names and texts of the fields to set.
    sets: &'a [u8],
    expected: Option<Expected<'a>>,
    ttl: Ttl,
    /// The names of the fields to remove.
    removes: Vec<&'a str>,
    /// The indexes in which the record keeps the entries that it has.
    keeps: Vec<Label>,
    /// The defaults to store, by their fields' positions.
    defaults: &'a [(usize, &'a [u8])],
}

impl Parts<'_> {
    /// The parts that a plain create lacks, packed as `read_ops` unpacks them.
    fn options(&self, schema: &Schema) -> Pack {
        let mut out = Pack::default();
        match self.expected {
            Some(Expected::Version(version)) => out.text(version),
            Some(Expected::Texts(row, fields)) => {
                let list = out.list(2 * fields.len());
                fields.iter().fold(list, |list, &at| match row.stored(at) {
                    Some(text) => list.text(schema.names[at]).text(text),
                    None => list.text(schema.names[at]).flag(false),
                })
            }
            None if self.ttl.millis == 0 && self.removes.is_empty() => return out,
            None => out.flag(false),
        };
        match self.ttl.millis {
            0 => out.flag(false),
            millis if self.ttl.is_deadline => out.text(millis.to_string()),
            millis => out.number(millis),
        };
        out.flag(self.ttl.renews);
        match &self.removes[..] {
            [] => out.flag(false),
            removes => out.texts(removes),
        };
        if !self.keeps.is_empty() || !self.defaults.is_empty() {
            out.texts(&self.keeps).list(self.defaults.len());
            for &(at, text) in self.defaults {
                let label = schema.indexes[schema.index_of[at]].label;
                out.list(3).text(schema.names[at]).text(text).text(label);
            }
        }
        out
    }
}

/// Those of the `fields` that are indexed by their defaults, with those defaults. They are stored in
/// the record, since its entries would be wrong if a later program had other defaults.
fn defaults<'a>(
    schema: &Schema,
    record: &'a Encoded,
    stored: &Row,
    fields: impl Iterator<Item = usize>,
) -> Vec<(usize, &'a [u8])> {
    fields
        .filter(|&at| schema.fields[at].shape.is_some() && stored.get(at).is_none())
        .filter_map(|at| Some((at, record.row.get(at)?)))
        .collect()
}

impl Op {
    fn new(schema: &Schema, kind: Kind, id: &str, parts: Parts<'_>) -> Self {
        let memo = parts.memo.cloned().unwrap_or_default();
        Self {
            kind,
            id: id.to_owned(),
            unique_entries: Memo(parts.unique_entries.to_vec()),
            sets: parts.sets.to_vec(),
            options: parts.options(schema).0,
            expires: parts.ttl.millis > 0,
            work: schema.names.len() + 1 + memo.entries().count().max(schema.indexes.len()),
            memo,
        }
    }

    /// A create, an upsert or a replace.
    pub(crate) fn put(schema: &Schema, kind: Kind, record: &Encoded, ttl: Ttl) -> Self {
        Self::put_over(schema, kind, record, ttl, &Row::default())
    }

    /// A create that also stores these packed fields, which the model does not have.
    pub(crate) fn create_with(schema: &Schema, record: &Encoded, ttl: Ttl, others: &Pack) -> Self {
        let parts = Parts {
            memo: Some(&record.memo),
            unique_entries: &record.unique_entries,
            sets: &[&record.packed_fields(&schema.names), &others.0[..]].concat(),
            ttl,
            ..Parts::default()
        };
        Self::new(schema, Kind::Create, &record.id, parts)
    }

    /// The same. An upsert gives `Conflict` if a JSON field of the stored record has a member that the
    /// new one lacks, unless that field is as in the `seen` row.
    pub(super) fn put_over(
        schema: &Schema,
        kind: Kind,
        record: &Encoded,
        ttl: Ttl,
        seen: &Row,
    ) -> Self {
        let (mut removes, mut json) = (Vec::new(), Vec::new());
        if kind == Kind::Upsert {
            let absent = (0..schema.fields.len()).filter(|&at| record.row.get(at).is_none());
            removes.extend(absent.map(|at| schema.names[at]));
            // No time is JSON, so the script overwrites none that it is not told to expect.
            json.extend(
                schema
                    .json_fields()
                    .map(|(at, _)| at)
                    .chain(schema.stamps()),
            );
        }
        let parts = Parts {
            memo: Some(&record.memo),
            unique_entries: &record.unique_entries,
            sets: &record.packed_fields(&schema.names),
            expected: (!json.is_empty()).then_some(Expected::Texts(seen, &json)),
            ttl,
            removes,
            ..Parts::default()
        };
        Self::new(schema, kind, &record.id, parts)
    }

    /// Writes the fields that have changed since the `stored` row was loaded, if the record still has its
    /// version. If there are any, it also gives the row to compare the next save with.
    pub(crate) fn save(
        schema: &Schema,
        mut record: Encoded,
        stored: &Row,
    ) -> Result<(Self, Option<Row>)> {
        let (version, changed) = (schema.fields.len(), record.changed_fields(schema, stored));
        let expected = Some(Expected::Version(stored.version()));
        if changed.is_empty() {
            // The memo tells a transaction that the record keeps its unique values.
            let parts = Parts {
                expected,
                memo: Some(&record.memo),
                ..Parts::default()
            };
            return Ok((Self::new(schema, Kind::Guard, &record.id, parts), None));
        }
        for (at, reread) in schema.json_fields() {
            if !changed.contains(&at) {
                record.leave_as_stored(at, stored);
            } else if let Err(reason) = record.keep_unknown_members(at, reread, stored) {
                return Err(schema.unstorable(&record.id, schema.names[at], reason));
            }
        }
        let (mut sets, mut removes) = (Pack::with_capacity(64), Vec::new());
        for &at in changed.iter().chain([&version]) {
            match record.row.stored(at) {
                Some(text) => _ = sets.text(schema.names[at]).text(text),
                None => removes.push(schema.names[at]),
            }
        }
        // Only constraints whose fields change are checked. Another's entry may be waiting to be reindexed.
        let mut unique_entries = Vec::new();
        for entry in record
            .unique_entries
            .split_inclusive(|&byte| byte == SEPARATOR)
        {
            let index = schema.index(&entry[..PRIMARY.len()]);
            if index.is_some_and(|index| index.fields.iter().any(|at| changed.contains(at))) {
                unique_entries.extend_from_slice(entry);
            }
        }
        let unchanged = (0..version).filter(|at| !changed.contains(at));
        let defaults = defaults(schema, &record, stored, unchanged);
        let parts = Parts {
            expected,
            memo: Some(&record.memo),
            unique_entries: &unique_entries,
            removes,
            sets: &sets.0,
            defaults: &defaults,
            ..Parts::default()
        };
        let op = Self::new(schema, Kind::Save, &record.id, parts);
        // The script may put off storing a default, so the next save sends it again.
        for at in Vec::from_iter(defaults.iter().map(|(at, _)| *at)) {
            record.row.forget(at);
        }
        Ok((op, Some(record.row)))
    }

    /// Writes the entries that `record` has in these indexes, if their fields are still as in the `stored`
    /// row that it was made from.
    pub(super) fn reindex(
        schema: &Schema,
        record: &Encoded,
        stored: &Row,
        labels: &[Label],
    ) -> Self {
        let (fields, mut sets) = (schema.fields_of(labels), Pack::default());
        let defaults = defaults(schema, record, stored, fields.iter().copied());
        if !defaults.is_empty() {
            sets.text(VERSION).text(record.row.version());
        }
        let mut keeps = schema.labels();
        keeps.retain(|label| *label != PRIMARY && !labels.contains(label));
        let memo = record.memo.without(&keeps);
        let parts = Parts {
            expected: Some(Expected::Texts(stored, &fields)),
            memo: Some(&memo),
            sets: &sets.0,
            defaults: &defaults,
            keeps,
            ..Parts::default()
        };
        Self::new(schema, Kind::Reindex, &record.id, parts)
    }

    /// Removes the entries of a record that is gone. It expects a version that no record ever has, so
    /// a record that has been created again meanwhile is left alone.
    pub(super) fn reclaim(schema: &Schema, id: &str) -> Self {
        Self::delete(schema, id, Some(b"none"))
    }

    /// Deletes a record, if it has this `version` or none is given.
    pub(crate) fn delete(schema: &Schema, id: &str, version: Option<&[u8]>) -> Self {
        let parts = Parts {
            expected: version.map(Expected::Version),
            ..Parts::default()
        };
        Self::new(schema, Kind::Delete, id, parts)
    }

    /// Deletes a record if the fields at these positions are still as in the `stored` row.
    pub(crate) fn delete_while(schema: &Schema, id: &str, stored: &Row, fields: &[usize]) -> Self {
        let parts = Parts {
            expected: Some(Expected::Texts(stored, fields)),
            ..Parts::default()
        };
        Self::new(schema, Kind::Delete, id, parts)
    }

    /// Its size, leaving out the index members.
    pub(crate) fn bytes(&self) -> usize {
        self.memo.0.len() + self.unique_entries.0.len() + self.sets.len() + self.options.len()
    }

    pub(super) fn unique_entries(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.unique_entries.entries()
    }

    /// Whether it creates a record of an ordinary size, with no lifetime.
    pub(super) fn is_plain_create(&self) -> bool {
        self.kind == Kind::Create
            && self.options.is_empty()
            && self.memo.0.len() <= limits::WIDE_MEMO
    }
}
