//! What a declaration decides: a cache's settings, and how its type becomes bytes.

mod codec;
mod content;
mod field_names;
mod settings;

pub use codec::{Codec, codec};
pub(super) use codec::{RowCodec, Storable};
pub(super) use content::{Content, Row};
pub(super) use field_names::field_names;
pub use settings::{Options, ttl_or_default, ttl_with};
pub(super) use settings::{Schema, shape_of};
