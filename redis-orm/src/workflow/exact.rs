//! Finding the values that JSON silently turns into `null`: NaN, the infinities, and `Some(null)`.

use serde::Serialize;
use serde::ser::{self, Error as _};
use serde_json::{Error, Result};

pub(super) fn check<T: Serialize + ?Sized>(value: &T) -> Result<()> {
    value.serialize(Probe { in_some: false })
}

/// A serializer that writes nothing.
struct Probe {
    in_some: bool,
}

macro_rules! accept {
    ($($method:ident($($kind:ty),*) -> $output:ty = $value:expr;)*) => {$(
        fn $method(self $(, _: $kind)*) -> Result<$output> {
            Ok($value)
        }
    )*};
    ($($method:ident($kind:ty)),*) => {
        accept! { $($method($kind) -> () = ();)* }
    };
}

impl ser::Serializer for Probe {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept! {
        serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128)
    }

    accept! {
        serialize_unit_variant(&'static str, u32, &'static str) -> () = ();
        serialize_seq(Option<usize>) -> Self = Self { in_some: false };
        serialize_tuple(usize) -> Self = Self { in_some: false };
        serialize_tuple_struct(&'static str, usize) -> Self = Self { in_some: false };
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> Self = Self { in_some: false };
        serialize_map(Option<usize>) -> Self = Self { in_some: false };
        serialize_struct(&'static str, usize) -> Self = Self { in_some: false };
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> Self = Self { in_some: false };
    }

    fn serialize_f32(self, number: f32) -> Result<()> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<()> {
        if number.is_finite() {
            return Ok(());
        }
        Err(Error::custom(format_args!("JSON cannot hold {number}")))
    }

    fn serialize_unit(self) -> Result<()> {
        if self.in_some {
            return Err(Error::custom(
                "JSON cannot tell `Some` of an empty value from `None`",
            ));
        }
        Ok(())
    }

    fn serialize_none(self) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<()> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(Self { in_some: true })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Result<()> {
        check(value)
    }
}

macro_rules! descend {
    ($($compound:ident { $($method:ident($($name:ty)?)),+ })*) => {$(
        impl ser::$compound for Probe {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result<()> {
                check(value)
            })+

            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

descend! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}
