//! What `#[model]` says about a struct, and the indexes that follow from it.

use std::collections::BTreeMap;

use super::encoded::Encoded;
use super::index::{FieldSpec, Index, json};
use super::member::{Label, PRIMARY};
use super::relation::Relation;
use super::row::Row;
use super::unknown_members::Reread;
use crate::base::error::Cause;
use crate::value::BadValue;
use crate::{Error, Result};

/// The version of the stored format.
pub(crate) const FORMAT: &str = "1";
/// The field of a record's hash that changes with every write.
pub(crate) const VERSION: &str = "@v";

/// A model's options. Fields are given by position.
#[derive(Debug)]
pub struct Options {
    /// The table's name.
    pub name: &'static str,
    /// Whether the name is the struct's, because the model sets none.
    pub is_default_name: bool,
    /// The id's fields; none for a generated id.
    pub id: &'static [usize],
    /// The fields of each unique constraint.
    pub unique: &'static [&'static [usize]],
    /// The fields of each composite index.
    pub composite: &'static [&'static [usize]],
    /// The default lifetime in milliseconds, or 0.
    pub ttl: u64,
    /// The field that is set when a record is made.
    pub created: Option<usize>,
    /// The field that is set when a record changes.
    pub updated: Option<usize>,
    /// How many records to keep in the process.
    pub near: u64,
    /// The number of shards.
    pub shards: usize,
}

/// A model without its type.
#[derive(Debug)]
pub struct Schema {
    pub(crate) options: Options,
    pub(crate) fields: Vec<FieldSpec>,
    /// The primary index, and then the others.
    pub(crate) indexes: Vec<Index>,
    /// For each field, the position of its index.
    pub(crate) index_of: Vec<usize>,
    /// The stored name of each field, and then [`VERSION`].
    pub(crate) names: Vec<&'static str>,
    /// What every program that shares the table must agree on.
    pub(crate) layout: String,
    /// The layout, and the labels of the indexes but the primary.
    pub(crate) signature: Vec<u8>,
    /// A JSON object with the JSON text of each label's description.
    pub(crate) descriptions: String,
    /// Decodes the record with this id, and encodes it again.
    pub(crate) reencode: fn(&str, &Row) -> Result<Encoded>,
}

impl Schema {
    /// Works out the indexes.
    pub(super) fn new(
        options: Options,
        fields: &[FieldSpec],
        id_encodings: &[&str],
        reencode: fn(&str, &Row) -> Result<Encoded>,
    ) -> Self {
        let mut indexes = vec![Index {
            label: PRIMARY,
            ..Index::on(options.id, fields, true)
        }];
        indexes[0].about.name = "id".into();
        let mut index_of = vec![0; fields.len()];
        for (at, field) in fields.iter().enumerate() {
            let Some(shape) = field.shape else { continue };
            let unique = options.unique.contains(&&[at][..]);
            // Ids sort by their bytes, so the primary index serves a field that does too.
            if options.id != [at] || unique || field.ignore_case || !shape.variants.is_empty() {
                index_of[at] = indexes.len();
                indexes.push(Index::on(&[at], fields, unique));
            }
        }
        indexes[0].shape = indexes[0].shape.filter(|shape| shape.variants.is_empty());
        let composites = options.unique.iter().filter(|parts| parts.len() > 1);
        indexes.extend(composites.map(|parts| Index::on(parts, fields, true)));
        indexes.extend(
            options
                .composite
                .iter()
                .map(|parts| Index::on(parts, fields, false)),
        );

        indexes.extend((0..fields.len()).filter_map(|at| Index::of_relation(at, fields)));

        let parts = options.id.iter().zip(id_encodings);
        let parts = parts.map(|(&at, &encoding)| match fields[at].name {
            "id" => encoding.to_owned(),
            name => format!("{name}:{encoding}"),
        });
        let origin = if options.id.is_empty() {
            "generated"
        } else {
            &Vec::from_iter(parts).join(",")
        };
        let layout = format!("{FORMAT} {} {origin}", options.shards);
        let described: BTreeMap<_, _> = indexes[1..]
            .iter()
            .map(|index| (String::from_utf8_lossy(&index.label), json(&index.about)))
            .collect();
        let labels: String = described.keys().map(|label| &**label).collect();
        Self {
            signature: format!("{layout} {labels}").into_bytes(),
            descriptions: json(&described),
            names: fields
                .iter()
                .map(|field| field.name)
                .chain([VERSION])
                .collect(),
            fields: fields.to_vec(),
            options,
            indexes,
            index_of,
            layout,
            reencode,
        }
    }

    pub(crate) fn name(&self) -> String {
        self.options.name.to_owned()
    }

    pub(crate) fn generates_ids(&self) -> bool {
        self.options.id.is_empty()
    }

    /// The positions of the `created` and `updated` fields.
    pub(crate) fn stamps(&self) -> impl Iterator<Item = usize> + use<> {
        self.options.created.into_iter().chain(self.options.updated)
    }

    pub(crate) fn has_stamps(&self) -> bool {
        self.stamps().next().is_some()
    }

    /// Whether other records decide if this field may have a value.
    pub(crate) fn is_constrained(&self, field: usize) -> bool {
        self.indexes[1..].iter().any(|index| {
            (index.about.unique || index.relation.is_some()) && index.fields.contains(&field)
        })
    }

    /// The index of each relation. They come after all the others.
    pub(crate) fn relations(&self) -> impl Iterator<Item = (&Index, Relation)> + Clone {
        self.indexes
            .iter()
            .rev()
            .map_while(|index| Some((index, index.relation?)))
    }

    /// The indexes of the relations that refer to this very table.
    pub(crate) fn own_relations(&self) -> impl Iterator<Item = &Index> {
        let own = self
            .relations()
            .filter(|(_, relation)| relation.target == self.options.name);
        own.map(|(index, _)| index)
    }

    /// Whether a record may have any number of index entries.
    pub(crate) fn has_collections(&self) -> bool {
        self.fields
            .iter()
            .any(|field| field.shape.is_some_and(|shape| shape.collection.is_some()))
    }

    /// The position of each field that is stored as JSON, and how to read it.
    pub(crate) fn json_fields(&self) -> impl Iterator<Item = (usize, Reread)> {
        let fields = self.fields.iter().enumerate();
        fields.filter_map(|(at, field)| Some((at, field.reread?)))
    }

    pub(crate) fn index(&self, label: &[u8]) -> Option<&Index> {
        self.indexes.iter().find(|index| index.label == label)
    }

    /// The index of the field at this position, which must have one.
    pub(crate) fn index_on(&self, field: usize) -> &Index {
        &self.indexes[self.index_of[field]]
    }

    /// The indexes on several fields, unique or not.
    pub(crate) fn composites(&self) -> impl Iterator<Item = &Index> {
        self.indexes[1..]
            .iter()
            .filter(|index| index.fields.len() > 1)
    }

    /// The label of every index, the primary too.
    pub(crate) fn labels(&self) -> Vec<Label> {
        self.indexes.iter().map(|index| index.label).collect()
    }

    /// The positions of the fields that these indexes are made from.
    pub(crate) fn fields_of(&self, labels: &[Label]) -> Vec<usize> {
        let indexes = labels.iter().filter_map(|label| self.index(label));
        let mut fields: Vec<usize> = indexes.flat_map(|index| &index.fields).copied().collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    pub(crate) fn index_name(&self, label: &[u8]) -> String {
        self.index(label)
            .map(|index| index.about.name.clone())
            .unwrap_or_default()
    }

    pub(crate) fn not_found(&self, id: &str) -> Error {
        Error::NotFound {
            model: self.name(),
            id: id.to_owned(),
        }
    }

    pub(crate) fn conflict(&self, id: &str) -> Error {
        Error::Conflict {
            model: self.name(),
            id: id.to_owned(),
        }
    }

    pub(crate) fn unstorable(&self, id: &str, field: &str, reason: BadValue) -> Error {
        Error::Encode {
            model: self.name(),
            id: id.to_owned(),
            field: Some(field.to_owned()),
            source: Cause::new(reason),
        }
    }

    pub(crate) fn unreadable(&self, id: &str, field: Option<&str>, reason: BadValue) -> Error {
        Error::Decode {
            model: self.name(),
            id: id.to_owned(),
            field: field.map(str::to_owned),
            source: Cause::new(reason),
        }
    }

    pub(crate) fn not_a_hash(&self, id: &str) -> Error {
        let reason = "its key holds something other than a hash; `delete` removes it";
        self.unreadable(id, None, BadValue::new(reason))
    }

    pub(crate) fn dangling(&self, label: &[u8], id: &str, target: &str) -> Error {
        Error::Dangling {
            model: self.name(),
            id: id.to_owned(),
            field: self.index_name(label),
            target_model: self
                .index(label)
                .and_then(|index| index.about.target.clone())
                .unwrap_or_default(),
            target: target.to_owned(),
        }
    }

    pub(crate) fn not_ready(&self, label: &[u8]) -> Error {
        Error::IndexNotReady {
            model: self.name(),
            field: self.index_name(label),
        }
    }
}
