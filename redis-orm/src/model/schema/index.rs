//! One field of a model, and one index over fields.

use serde::{Deserialize, Serialize};

use super::member::Label;
use super::unknown_members::Reread;
use crate::value::{Shape, Values};

/// One field, without its type.
#[derive(Debug, Clone, Copy)]
pub struct FieldSpec {
    pub(crate) name: &'static str,
    pub(crate) shape: Option<Shape>,
    pub(crate) ignore_case: bool,
    pub(crate) defaulted: bool,
    /// It is set for a field that is stored as JSON.
    pub(crate) reread: Option<Reread>,
}

/// An index as the table's registry describes it. Equal descriptions mean equal entries.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) fields: Vec<String>,
    pub(crate) encodings: Vec<String>,
    pub(crate) unique: bool,
    pub(crate) defaulted: Vec<bool>,
}

#[derive(Debug)]
pub(crate) struct Index {
    pub(crate) label: Label,
    /// The positions of its fields in the model.
    pub(crate) fields: Vec<usize>,
    pub(crate) about: Description,
    /// The shape of its field, unless it has several.
    pub(crate) shape: Option<Shape>,
}

impl Index {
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

    /// For an enum, the entries of `None` and of each variant in the order that they sort in, and
    /// otherwise nothing. The index holds names, so reordering variants changes nothing stored.
    pub(crate) fn variant_entries(&self) -> Vec<Vec<u8>> {
        let names = self.shape.map_or(&[][..], |shape| shape.variants);
        if names.is_empty() {
            return Vec::new();
        }
        let entry = |name: Option<&&str>| {
            let mut entry = Vec::new();
            let mut out = Values::new(&mut entry, &self.label, false);
            match name {
                Some(name) => _ = out.start().text_part(name),
                None => out.start().none(),
            }
            entry
        };
        [None]
            .into_iter()
            .chain(names.iter().map(Some))
            .map(entry)
            .collect()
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
