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

    /// A function whose parameters have the names that the macro uses.
    #[orm::cached(crate = orm, refresh = "1s", stale_if_error = "1m", tags = "type", ttl_with = entry)]
    pub async fn r#match<'a>(
        value: std::sync::Arc<orm::Db>,
        db: &'a str,
        r#type: Number,
        (turn, due): (u8, u8),
        #[skip] _: &'static str,
    ) -> core::result::Result<usize, &'static str> {
        drop(value);
        Ok(db.len() + (r#type as usize) + usize::from(turn + due))
    }

    fn entry(_: &usize) -> core::time::Duration {
        core::time::Duration::MAX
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
