//! One field of a model, and one index over fields.

use serde::{Deserialize, Serialize};

use super::member::Label;
use super::relation::Relation;
use super::unknown_members::Reread;
use crate::value::Shape;

/// One field, without its type.
#[derive(Debug, Clone, Copy)]
pub struct FieldSpec {
    pub(crate) name: &'static str,
    pub(crate) shape: Option<Shape>,
    pub(crate) ignore_case: bool,
    pub(crate) defaulted: bool,
    pub(crate) relation: Option<Relation>,
    /// It is set for a field that is stored as JSON.
    pub(crate) reread: Option<Reread>,
}

impl FieldSpec {
    /// Whether its index holds the words of its text.
    pub(crate) fn has_words(&self) -> bool {
        self.shape
            .is_some_and(|shape| shape.collection == Shape::WORDS.collection)
    }
}

/// An index as the table's registry describes it. Equal descriptions mean equal entries.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) fields: Vec<String>,
    pub(crate) encodings: Vec<String>,
    pub(crate) unique: bool,
    pub(crate) defaulted: Vec<bool>,
    /// The table that it refers to, for the index of a relation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) target: Option<String>,
}

impl Description {
    fn label(&self) -> Label {
        let digest = sha1_smol::Sha1::from(json(self)).digest().bytes();
        let alphabet = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
        std::array::from_fn(|at| alphabet[usize::from(digest[at]) % alphabet.len()])
    }
}

#[derive(Debug)]
pub(crate) struct Index {
    pub(crate) label: Label,
    /// The positions of its fields in the model.
    pub(crate) fields: Vec<usize>,
    pub(crate) about: Description,
    /// The shape of its field, unless it has several.
    pub(crate) shape: Option<Shape>,
    pub(crate) relation: Option<Relation>,
}

impl Index {
    /// The index of the relation that a field has. Its values are the ids that records refer to, as in
    /// their keys, so a script needs no type to go from a record to its referrers or back.
    pub(super) fn of_relation(at: usize, all: &[FieldSpec]) -> Option<Self> {
        let (relation, mut about) = (all[at].relation?, Self::on(&[at], all, false).about);
        (about.encodings, about.target) = (vec!["id".to_owned()], Some(relation.target.to_owned()));
        Some(Self {
            label: about.label(),
            fields: vec![at],
            about,
            shape: None,
            relation: Some(relation),
        })
    }
    /// The index over the fields at these positions. Its label is a hash of its description.
    pub(super) fn on(positions: &[usize], all: &[FieldSpec], unique: bool) -> Self {
        let parts = || positions.iter().map(|&at| &all[at]);
        let fields: Vec<String> = parts().map(|field| field.name.to_owned()).collect();
        let about = Description {
            name: fields.join(", "),
            fields,
            encodings: parts().filter_map(encoding).collect(),
            unique,
            defaulted: parts().map(|field| field.defaulted).collect(),
            target: None,
        };
        Self {
            label: about.label(),
            relation: None,
            fields: positions.to_vec(),
            shape: parts()
                .next()
                .and_then(|field| field.shape)
                .filter(|_| positions.len() == 1),
            about,
        }
    }

    /// For an enum, the entries of `None` and of each variant in the order that they sort in, and
    /// otherwise nothing. The index holds names, so reordering variants changes nothing stored.
    pub(crate) fn variant_entries(&self) -> Vec<Vec<u8>> {
        self.shape
            .map_or_else(Vec::new, |shape| shape.variant_entries(&self.label))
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

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("strings and flags are valid JSON")
}
