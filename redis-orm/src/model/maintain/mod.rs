//! Calls that walk a whole table while it is in use: building and dropping indexes, checking, and clearing.

mod audit;
mod build;
pub(crate) mod check;
pub(crate) mod clear;
mod dangling;
mod duplicates;
mod erase;
mod hold;
mod inspect;
pub(crate) mod migrate;
mod strays;
