//! The value part.

pub(crate) mod prelude {}

#[doc(hidden)]
pub mod private {}
