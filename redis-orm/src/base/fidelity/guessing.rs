//! Whether a type guesses from the data what to read.

use std::fmt;

use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

/// Whether a `T`, which `json` is known to hold, calls `deserialize_any` at any depth to read it.
pub(super) fn guesses<T: DeserializeOwned>(json: &[u8]) -> bool {
    T::deserialize(Strict(&mut serde_json::Deserializer::from_slice(json))).is_err()
}

/// Wraps each of serde's roles in turn, passing on every call but `deserialize_any`.
struct Strict<X>(X);

type Name = &'static str;

macro_rules! pass_visitor {
    ($error:ty; $($call:ident($($arg:ident: $type:ty),*))*) => {$(
        fn $call<V: Visitor<'de>>(self, $($arg: $type,)* visitor: V) -> Result<V::Value, $error> {
            self.0.$call($($arg,)* Strict(visitor))
        }
    )*};
}

impl<'de, X: Deserializer<'de>> Deserializer<'de> for Strict<X> {
    type Error = X::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, X::Error> {
        Err(Error::custom("the type guesses"))
    }

    pass_visitor! {
        X::Error;
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_seq() deserialize_map()
        deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: Name) deserialize_newtype_struct(name: Name)
        deserialize_tuple(len: usize) deserialize_tuple_struct(name: Name, len: usize)
        deserialize_struct(name: Name, fields: &'static [Name])
        deserialize_enum(name: Name, variants: &'static [Name])
    }
}

macro_rules! pass_value {
    ($($call:ident($($type:ty)?))*) => {$(
        pass_value!(@one $call $(value: $type)?);
    )*};
    (@one $call:ident $($arg:ident: $type:ty)?) => {
        fn $call<E: Error>(self, $($arg: $type)?) -> Result<X::Value, E> {
            self.0.$call($($arg)?)
        }
    };
}

macro_rules! pass_access {
    ($($call:ident($role:ident))*) => {$(
        fn $call<A: $role<'de>>(self, access: A) -> Result<X::Value, A::Error> {
            self.0.$call(Strict(access))
        }
    )*};
}

impl<'de, X: Visitor<'de>> Visitor<'de> for Strict<X> {
    type Value = X::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    // Serde turns the narrower numbers and the owned strings into these.
    pass_value! {
        visit_bool(bool) visit_i64(i64) visit_i128(i128) visit_u64(u64) visit_u128(u128)
        visit_f64(f64) visit_str(&str) visit_borrowed_str(&'de str) visit_bytes(&[u8])
        visit_borrowed_bytes(&'de [u8]) visit_none() visit_unit()
    }

    pass_access! {
        visit_some(Deserializer) visit_newtype_struct(Deserializer)
        visit_seq(SeqAccess) visit_map(MapAccess) visit_enum(EnumAccess)
    }
}

impl<'de, X: DeserializeSeed<'de>> DeserializeSeed<'de> for Strict<X> {
    type Value = X::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<X::Value, D::Error> {
        self.0.deserialize(Strict(deserializer))
    }
}

macro_rules! pass_seed {
    ($($call:ident -> $value:ty;)*) => {$(
        fn $call<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<$value, X::Error> {
            self.0.$call(Strict(seed))
        }
    )*};
}

impl<'de, X: SeqAccess<'de>> SeqAccess<'de> for Strict<X> {
    type Error = X::Error;

    pass_seed! { next_element_seed -> Option<S::Value>; }
}

impl<'de, X: MapAccess<'de>> MapAccess<'de> for Strict<X> {
    type Error = X::Error;

    pass_seed! {
        next_key_seed -> Option<S::Value>;
        next_value_seed -> S::Value;
    }
}

impl<'de, X: EnumAccess<'de>> EnumAccess<'de> for Strict<X> {
    type Error = X::Error;
    type Variant = Strict<X::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), X::Error> {
        let (name, variant) = self.0.variant_seed(seed)?;
        Ok((name, Strict(variant)))
    }
}

impl<'de, X: VariantAccess<'de>> VariantAccess<'de> for Strict<X> {
    type Error = X::Error;

    fn unit_variant(self) -> Result<(), X::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, X::Error> {
        self.0.newtype_variant_seed(Strict(seed))
    }

    pass_visitor! {
        X::Error;
        tuple_variant(len: usize) struct_variant(fields: &'static [Name])
    }
}
