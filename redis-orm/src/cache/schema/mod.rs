//! What a declaration decides: a cache's settings, and how its type becomes bytes.

mod codec;
mod content;
mod settings;

pub(super) use codec::RowCodec;
pub use codec::{Codec, codec};
pub(super) use content::{Content, Row};
pub use settings::{Options, Schema};
