//! What the calls that a value makes to a serializer say about it.
//!
//! MessagePack, like JSON, writes `Some(None)` as it writes `None`, and an untagged enum may come
//! back as another variant. Both show in the calls that the value makes to a serializer.

use std::fmt::{self, Error};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Serialize, Serializer, ser};

/// A sum over those calls. It ignores their order, which a `HashSet` does not keep.
pub(super) fn digest(value: &impl Serialize) -> Option<u64> {
    witness(value, Digest(0)).map(|digest| digest.0)
}

/// The same without what strings say. JSON keeps them exactly, so one that comes back otherwise was
/// tidied by its own type, as a decimal's `-0` is.
pub(super) fn outline(value: &impl Serialize) -> Option<u64> {
    witness(value, Outline(Digest(0))).map(|outline| outline.0.0)
}

/// What in the value JSON silently turns into `null`: NaN, an infinity, or `Some` of an empty value.
pub(crate) fn lost_to_null(value: &impl Serialize) -> Option<String> {
    witness(value, Nulls::default())?.loss
}

fn witness<W: Witness>(value: &impl Serialize, witness: W) -> Option<W> {
    let mut calls = Calls(witness);
    value.serialize(&mut calls).ok().map(|()| calls.0)
}

trait Witness {
    fn see(&mut self, call: &str, detail: impl Hash);

    fn see_float(&mut self, _: f64) {}
}

struct Digest(u64);

impl Witness for Digest {
    fn see(&mut self, call: &str, detail: impl Hash) {
        let mut hasher = DefaultHasher::new();
        (call, detail).hash(&mut hasher);
        self.0 = self.0.wrapping_add(hasher.finish());
    }
}

struct Outline(Digest);

impl Witness for Outline {
    fn see(&mut self, call: &str, detail: impl Hash) {
        match call {
            "serialize_str" => self.0.see(call, ()),
            _ => self.0.see(call, detail),
        }
    }
}

#[derive(Default)]
struct Nulls {
    in_some: bool,
    loss: Option<String>,
}

impl Witness for Nulls {
    fn see(&mut self, call: &str, _: impl Hash) {
        match call {
            "serialize_newtype_struct" => {}
            "serialize_none" | "serialize_unit" | "serialize_unit_struct" if self.in_some => {
                let loss = "JSON cannot tell `Some` of an empty value from `None`";
                self.loss.get_or_insert_with(|| loss.to_owned());
            }
            _ => self.in_some = call == "serialize_some",
        }
    }

    fn see_float(&mut self, number: f64) {
        if !number.is_finite() {
            self.loss
                .get_or_insert_with(|| format!("JSON cannot hold {number}"));
        }
    }
}

/// A serializer that writes nothing, and shows each call to a witness.
struct Calls<W>(W);

impl<W: Witness> Calls<W> {
    fn add(&mut self, call: &str, detail: impl Hash) -> &mut Self {
        self.0.see(call, detail);
        self
    }
}

macro_rules! leaves {
    ($($call:ident($($arg:ident: $type:ty),*) => $detail:expr;)*) => {$(
        fn $call(self, $($arg: $type),*) -> fmt::Result {
            self.add(stringify!($call), $detail);
            Ok(())
        }
    )*};
}

macro_rules! wrappers {
    ($($call:ident($($arg:ident: $type:ty),*);)*) => {$(
        fn $call<T: Serialize + ?Sized>(self, $($arg: $type,)* value: &T) -> fmt::Result {
            value.serialize(self.add(stringify!($call), ($($arg,)*)))
        }
    )*};
}

macro_rules! containers {
    ($($state:ident = $call:ident($($arg:ident: $type:ty),*);)*) => {$(
        type $state = Self;

        fn $call(self, $($arg: $type),*) -> Result<Self, Error> {
            Ok(self.add(stringify!($call), ($($arg,)*)))
        }
    )*};
}

type Name = &'static str;

impl<W: Witness> Serializer for &mut Calls<W> {
    type Ok = ();
    type Error = Error;

    leaves! {
        serialize_bool(v: bool) => v;
        serialize_i8(v: i8) => v;
        serialize_i16(v: i16) => v;
        serialize_i32(v: i32) => v;
        serialize_i64(v: i64) => v;
        serialize_i128(v: i128) => v;
        serialize_u8(v: u8) => v;
        serialize_u16(v: u16) => v;
        serialize_u32(v: u32) => v;
        serialize_u64(v: u64) => v;
        serialize_u128(v: u128) => v;
        serialize_char(v: char) => v;
        serialize_str(v: &str) => v;
        serialize_bytes(v: &[u8]) => v;
        serialize_none() => ();
        serialize_unit() => ();
        serialize_unit_struct(name: Name) => name;
        serialize_unit_variant(name: Name, index: u32, variant: Name) => (name, index, variant);
    }

    fn serialize_f32(self, v: f32) -> fmt::Result {
        self.add("serialize_f32", v.to_bits()).0.see_float(v.into());
        Ok(())
    }

    fn serialize_f64(self, v: f64) -> fmt::Result {
        self.add("serialize_f64", v.to_bits()).0.see_float(v);
        Ok(())
    }

    wrappers! {
        serialize_some();
        serialize_newtype_struct(name: Name);
        serialize_newtype_variant(name: Name, index: u32, variant: Name);
    }

    containers! {
        SerializeSeq = serialize_seq(len: Option<usize>);
        SerializeTuple = serialize_tuple(len: usize);
        SerializeTupleStruct = serialize_tuple_struct(name: Name, len: usize);
        SerializeTupleVariant = serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize);
        SerializeMap = serialize_map(len: Option<usize>);
        SerializeStruct = serialize_struct(name: Name, len: usize);
        SerializeStructVariant = serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize);
    }
}

macro_rules! members {
    ($($state:ident: $($call:ident($($name:ty)?))*;)*) => {$(
        impl<W: Witness> ser::$state for &mut Calls<W> {
            type Ok = ();
            type Error = Error;

            $(fn $call<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> fmt::Result {
                value.serialize(&mut **self)
            })*

            fn end(self) -> fmt::Result {
                Ok(())
            }
        }
    )*};
}

members! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeMap: serialize_key() serialize_value();
    SerializeStruct: serialize_field(Name);
    SerializeStructVariant: serialize_field(Name);
}
