//! Look-aside caches that do not go stale.
//!
//! [`#[cached]`](macro@crate::cached) puts Redis in front of your system of record, the *origin*.
//! You write the origin's calls, and the cache takes care of the races among readers and writers
//! in all processes.
//!
//! ```no_run
//! use redis_orm::prelude::*;
//!
//! #[cached(origin = Squares, ttl = "10m")]
//! #[derive(PartialEq, serde::Serialize, serde::Deserialize)]
//! struct Square { id: u32, area: u64 }
//!
//! struct Squares;
//!
//! impl Origin<Square> for Squares {
//!     type Error = std::io::Error;
//!
//!     async fn load(&self, &id: &u32) -> std::io::Result<Option<Square>> {
//!         Ok(Some(Square { id, area: u64::from(id).pow(2) }))
//!     }
//! }
//!
//! # async fn example(db: Db) -> redis_orm::Result<()> {
//! let seven = db.cache::<Square>(Squares).get(7).await?;
//! # Ok(()) }
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | cache the rows of an annotated type | [`Cache`], with an [`Origin`] |
//! | cache what a function returns | [`#[cached]`](macro@crate::cached) on the function |
//! | drop many entries at once | [`Db::invalidate_tag`](crate::Db::invalidate_tag), or the `reads` option |
//! | write through the cache, or read rows by their owner | [`WriteOrigin`], [`ListOrigin`] |
//! | keep caches right around a transaction of your own | [`Guard`] |
//! | cache any serde value, with a loader for each call | [`ValueCache`] |
//! | look into a cache without its type, in a tool | [`StoredCache`] |

// Each layer imports only those after it: `api`, `engine`, `store`, `schema`.
mod api;
mod engine;
mod schema;
mod store;

pub use api::{
    Cache, CacheEntry, Cached, EntryInfo, EntryState, Guard, KeyArg, KeyedBy, ListOrigin, Listed,
    Origin, Serial, StoredCache, ValueCache, ValueKeyArg, WriteOrigin,
};
pub(crate) use engine::clear::clear_keys;
pub use engine::stats::CacheStats;

pub use crate::common::watch::Watchable;

pub(crate) mod prelude {
    pub use super::{Cache, ListOrigin, Origin, ValueCache, WriteOrigin};
}

/// What `#[cached]` expands to, and what tests adjust.
pub(crate) mod private {
    pub use super::api::function::{Begun, Connected, Function, Reload, Returned, db_of, function};
    pub use super::api::{Declared, OriginOf};
    pub use super::engine::state::set_lease;
    pub use super::schema::{Codec, Options, codec, ttl_or_default, ttl_with};

    /// Whether the `near` option can be used.
    pub const HAS_NEAR: bool = cfg!(feature = "near");
}
