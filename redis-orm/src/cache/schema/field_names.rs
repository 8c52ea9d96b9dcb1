//! What can be learned of the shape of a type that no macro has seen.

use serde::Deserializer;
use serde::de::{self, DeserializeOwned, Visitor};

/// The names of the fields of `V`, joined, if it is a plain struct or an `Option` of one.
pub(crate) fn field_names<V: DeserializeOwned>() -> String {
    let mut names = String::new();
    let _ = V::deserialize(FieldNames(&mut names));
    names
}

/// Learns a struct's field names by pretending to read one, so that a change to them is a miss.
struct FieldNames<'a>(&'a mut String);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is nothing to read"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &[&str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields.join(",");
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
