//! Renamed crate, shadowed names, raw identifiers, `#[cfg]` fields, aliases and a derived key.
#![deny(warnings, missing_docs)]

extern crate redis_orm as orm;

/// Nothing that the macro writes can use these.
pub mod hostile {
    #![allow(dead_code)]

    struct Option;
    struct Result;
    struct String;
    struct Some;
    trait Clone {}

    type Number = u32;

    /// A key of two parts.
    #[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize, orm::Key)]
    #[key("{shop}:{shelf}")]
    pub struct Place {
        shop: u8,
        shelf: u8,
    }

    /// A row.
    #[orm::cached(crate = orm, origin = Store<u8>, list_by = "place", key = "type", near = 10)]
    #[derive(serde::Serialize, serde::Deserialize)]
    pub struct Item {
        place: Place,
        r#type: Number,
        #[cfg(any())]
        #[serde(skip)]
        gone: Missing,
    }

    /// An origin.
    pub struct Store<T>(T);

    impl orm::Origin<Item> for Store<u8> {
        type Error = std::io::Error;

        async fn load(&self, _: &(Place, u32)) -> std::io::Result<core::option::Option<Item>> {
            Ok(None)
        }
    }
}

fn main() {}
