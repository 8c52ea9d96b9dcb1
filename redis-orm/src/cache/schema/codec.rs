//! Rows as MessagePack with field names.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::content::Row;
use super::field_names::field_names;
use crate::base::error::BoxError;
use crate::base::fidelity::{Equality, Likeness};

/// Both halves of serde as one bound, so that a type with neither is reported once.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a cache",
    label = "cached rows are stored through serde",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]`"
)]
pub trait Storable: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Storable for T {}

type Encode<V> = fn(Equality<V>, &mut Row, &mut Vec<u8>) -> Result<bool, BoxError>;

/// How rows of the type `V` are written and read.
pub struct Codec<V> {
    equality: Equality<V>,
    encode: Encode<V>,
    decode: fn(&[u8]) -> Option<Row>,
    pub(crate) field_names: fn() -> String,
}

/// The codec of `V`, whose rows `equality` judges to have read back the same or not.
pub const fn codec<V: Storable + Send + Sync + 'static>(equality: Equality<V>) -> Codec<V> {
    Codec {
        equality,
        encode: encode::<V>,
        decode: |bytes| Some(Arc::new(decode::<V>(bytes)?)),
        field_names: field_names::<V>,
    }
}

/// A [`Codec`] with its type erased.
pub(crate) trait RowCodec: Send + Sync {
    /// Appends a row, and says whether it may be cached, which it may not if it reads back changed.
    ///
    /// Without `==`, a change can go unnoticed. Then `row` is replaced by what read back, so that
    /// the caller is given what later hits will be.
    fn encode(&self, row: &mut Row, out: &mut Vec<u8>) -> Result<bool, BoxError>;

    fn decode(&self, bytes: &[u8]) -> Option<Row>;
}

impl<V> RowCodec for Codec<V> {
    fn encode(&self, row: &mut Row, out: &mut Vec<u8>) -> Result<bool, BoxError> {
        (self.encode)(self.equality, row, out)
    }

    fn decode(&self, bytes: &[u8]) -> Option<Row> {
        (self.decode)(bytes)
    }
}

fn encode<V: Storable + Send + Sync + 'static>(
    equality: Equality<V>,
    row: &mut Row,
    out: &mut Vec<u8>,
) -> Result<bool, BoxError> {
    let (value, start): (&V, _) = (
        row.downcast_ref().expect("a cache holds one type"),
        out.len(),
    );
    let serializer = rmp_serde::Serializer::new(&mut *out);
    value.serialize(&mut serializer.with_struct_map().with_human_readable())?;
    let Some(copy) = decode::<V>(&out[start..]) else {
        return Ok(false);
    };
    let likeness = equality.compare(value, &copy);
    if likeness == Likeness::Alike {
        *row = Arc::new(copy);
    }
    Ok(likeness != Likeness::Changed)
}

fn decode<V: DeserializeOwned>(bytes: &[u8]) -> Option<V> {
    V::deserialize(&mut rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable()).ok()
}

impl<V> fmt::Debug for Codec<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Codec").finish_non_exhaustive()
    }
}
