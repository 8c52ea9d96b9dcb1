//! Caches: typed handles over one engine, which works on keys and bytes.

mod engine;
mod guard;
mod handle;
mod inspect;
mod lists;
mod origin;
mod schema;
mod stats;
mod typed;
mod value_cache;
mod writes;

#[allow(unused_imports, reason = "`Db::clear` is about to call it")]
pub(crate) use engine::clear_keys;
pub use guard::Guard;
pub use handle::Cache;
pub use inspect::{EntryInfo, EntryState, StoredCache};
pub use origin::{ListOrigin, Origin, WriteOrigin};
pub use schema::{Cached, Listed, Serial};
pub use stats::CacheStats;
pub use value_cache::ValueCache;

pub(crate) mod prelude {
    pub use super::{Cache, ListOrigin, Origin, ValueCache, WriteOrigin};
}

/// What `#[cached]` expands to.
pub(crate) mod private {
    pub use super::engine::Codec;
    pub use super::lists::OriginOf;
    pub use super::schema::{Options, Schema};

    /// Whether the `near` option can be used.
    pub const HAS_NEAR: bool = cfg!(feature = "near");
}
