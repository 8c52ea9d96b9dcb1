//! What `#[model]` says about a struct, and the indexes that follow from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::encode::{Draft, Writer};
use super::row::{BadField, Reader, Row};
use crate::base::error::{BoxError, Cause};
use crate::value::{Identifier, Shape, parse_key};
use crate::{Error, Result};

/// The version of the stored format.
pub(super) const FORMAT: &str = "1";
/// The field of a record's hash that changes with every write.
pub(super) const VERSION: &str = "@v";

/// What an index's members start with.
pub(super) type Label = [u8; 6];
/// The label of the index that has every record, in the order of ids.
pub(super) const PRIMARY: Label = *b"@order";

/// A struct that is stored in a table. [`#[model]`](macro@crate::model) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model",
    label = "has no table",
    note = "put `#[model]` on the struct"
)]
pub trait Model: Sized + Send + Sync + 'static {
    /// The type of its id: that of its id field, a tuple for several, or else [`Id<Self>`](crate::Id).
    type Id: Identifier;

    #[doc(hidden)]
    fn __schema() -> &'static Schema;

    /// The value's own id, or a new one if ids are generated.
    #[doc(hidden)]
    fn __id(&self) -> Self::Id;

    #[doc(hidden)]
    fn __write(&self, out: &mut Writer);

    #[doc(hidden)]
    fn __read(row: &Reader<'_>) -> Result<Self, BadField>;

    #[doc(hidden)]
    fn __validate(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// A model's options. Fields are given by position.
#[derive(Debug)]
pub struct Options {
    /// The table's name.
    pub name: &'static str,
    /// The id's fields; none for a generated id.
    pub id: &'static [usize],
    /// The fields of each unique constraint.
    pub unique: &'static [&'static [usize]],
    /// The default lifetime in milliseconds, or 0.
    pub ttl: u64,
    /// The number of shards.
    pub shards: usize,
}

/// One field, without its type.
#[derive(Debug, Clone, Copy)]
pub struct FieldSpec {
    pub(super) name: &'static str,
    pub(super) shape: Option<Shape>,
    pub(super) ignore_case: bool,
    pub(super) defaulted: bool,
}

/// An index as the table's registry describes it. Equal descriptions mean equal entries.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Description {
    pub(super) name: String,
    pub(super) fields: Vec<String>,
    pub(super) encodings: Vec<String>,
    pub(super) unique: bool,
    pub(super) defaulted: Vec<bool>,
}

#[derive(Debug)]
pub(super) struct Index {
    pub(super) label: Label,
    pub(super) fields: Vec<usize>,
    pub(super) about: Description,
    /// The shape of its one field.
    pub(super) shape: Option<Shape>,
}

/// A model without its type.
#[derive(Debug)]
pub struct Schema {
    pub(super) options: Options,
    pub(super) fields: Vec<FieldSpec>,
    /// The primary index, and then the others.
    pub(super) indexes: Vec<Index>,
    /// For each field, the position of its index.
    pub(super) index_of: Vec<usize>,
    /// The stored name of each field, and then [`VERSION`].
    pub(super) names: Vec<&'static str>,
    /// What every program that shares the table must agree on.
    pub(super) layout: String,
    /// The layout, and the labels of the indexes but the primary.
    pub(super) signature: Vec<u8>,
    /// A JSON object with the JSON text of each label's description.
    pub(super) descriptions: String,
    /// Encodes a stored record again.
    pub(super) redraft: fn(&str, &Row) -> Result<Draft>,
}

impl Schema {
    /// Works out the indexes of `M`.
    pub fn new<M: Model>(options: Options, fields: &[FieldSpec]) -> Self {
        let redraft = |key: &str, row: &Row| {
            let (id, value) = decode::<M>(key, row)?;
            Draft::of(&value, &id)
        };
        Self::build(options, fields, M::Id::ENCODINGS, redraft)
    }

    fn build(
        options: Options,
        fields: &[FieldSpec],
        id_encodings: &[&str],
        redraft: fn(&str, &Row) -> Result<Draft>,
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
            redraft,
        }
    }

    pub(super) fn name(&self) -> String {
        self.options.name.to_owned()
    }

    pub(super) fn generates_ids(&self) -> bool {
        self.options.id.is_empty()
    }

    /// Whether a record may have any number of index entries.
    pub(super) fn has_collections(&self) -> bool {
        self.fields
            .iter()
            .any(|field| field.shape.is_some_and(|shape| shape.collection.is_some()))
    }

    pub(super) fn index(&self, label: &[u8]) -> Option<&Index> {
        self.indexes.iter().find(|index| index.label == label)
    }

    /// The label of every index, the primary too.
    pub(super) fn labels(&self) -> Vec<Label> {
        self.indexes.iter().map(|index| index.label).collect()
    }

    /// The positions of the fields that these indexes are made from.
    pub(super) fn fields_of(&self, labels: &[Label]) -> Vec<usize> {
        let indexes = labels.iter().filter_map(|label| self.index(label));
        let mut fields: Vec<usize> = indexes.flat_map(|index| &index.fields).copied().collect();
        fields.sort_unstable();
        fields.dedup();
        fields
    }

    pub(super) fn index_name(&self, label: &[u8]) -> String {
        self.index(label)
            .map(|index| index.about.name.clone())
            .unwrap_or_default()
    }

    pub(super) fn not_found(&self, id: &str) -> Error {
        Error::NotFound {
            model: self.name(),
            id: id.to_owned(),
        }
    }

    pub(super) fn not_ready(&self, label: &[u8]) -> Error {
        Error::IndexNotReady {
            model: self.name(),
            field: self.index_name(label),
        }
    }
}

impl Index {
    fn on(positions: &[usize], all: &[FieldSpec], unique: bool) -> Self {
        let parts = || positions.iter().map(|&at| &all[at]);
        let fields: Vec<String> = parts().map(|field| field.name.to_owned()).collect();
        let about = Description {
            name: fields.join(", "),
            fields,
            encodings: parts().filter_map(encoding).collect(),
            unique,
            defaulted: parts().map(|field| field.defaulted).collect(),
        };
        let digest = sha1_smol::Sha1::from(json(&about)).digest().bytes();
        let alphabet = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
        Self {
            label: std::array::from_fn(|at| alphabet[usize::from(digest[at]) % alphabet.len()]),
            fields: positions.to_vec(),
            shape: parts()
                .next()
                .and_then(|field| field.shape)
                .filter(|_| positions.len() == 1),
            about,
        }
    }
}

fn encoding(field: &FieldSpec) -> Option<String> {
    let shape = field.shape?;
    let words = [
        shape.collection,
        Some(shape.encoding),
        field.ignore_case.then_some("folded"),
    ];
    Some(words.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("strings and flags are valid JSON")
}

/// Reads an id from its text in a key.
pub(super) fn parse_id<M: Model>(key: &str) -> Result<M::Id> {
    parse_key(key).ok_or_else(|| Error::Decode {
        model: M::__schema().name(),
        id: key.to_owned(),
        field: None,
        source: Cause::new("the key does not hold an id of this model's type"),
    })
}

pub(super) fn decode<M: Model>(key: &str, row: &Row) -> Result<(M::Id, M)> {
    Ok((parse_id::<M>(key)?, row.decode(key)?))
}
