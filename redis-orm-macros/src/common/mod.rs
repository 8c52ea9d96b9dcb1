//! What the three macros share.

mod defer;
mod errors;
mod options;
mod wording;

pub(crate) use defer::defer_to_derive;
pub(crate) use errors::{Errors, did_you_mean};
pub(crate) use options::{CratePath, Millis, Names, Positive, read_options};
pub(crate) use wording::read_struct;
