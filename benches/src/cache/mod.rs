//! The `cache/*` rows.

pub mod record;
mod rows;

pub use rows::run;
