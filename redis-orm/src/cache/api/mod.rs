//! The typed handles. They turn keys into addresses and rows into contents, and call the engine.

mod cache;
pub(super) mod function;
mod guard;
mod inspect;
mod key_arg;
mod lists;
mod traits;
mod value_cache;
mod writes;

pub use cache::Cache;
pub use guard::{CacheEntry, Guard, KeyedBy};
pub use inspect::{EntryInfo, EntryState, StoredCache};
pub use key_arg::{KeyArg, ValueKeyArg};
pub use lists::OriginOf;
pub use traits::{Cached, Declared, ListOrigin, Listed, Origin, Serial, WriteOrigin};
pub use value_cache::ValueCache;
