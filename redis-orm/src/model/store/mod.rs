//! A table in Redis: its keys, reads by id, its registry of indexes, and expiry.
//!
//! `lib/` holds the Lua that the scripts of every layer share.

pub(crate) mod constants;
pub(crate) mod copies;
pub(crate) mod count;
pub(crate) mod directory;
pub(crate) mod engine;
pub(crate) mod keys;
pub(crate) mod members;
mod near_reads;
mod reclaim;
pub(crate) mod register;
pub(crate) mod registry;
mod reply;
pub(crate) mod shards;
pub(crate) mod show;
pub(crate) mod sweep;
