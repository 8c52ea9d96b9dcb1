//! What a model is, and how its records are encoded and decoded. Nothing here talks to Redis.

mod changes;
pub(crate) mod column;
pub(crate) mod encoded;
pub(crate) mod index;
pub mod kind;
pub(crate) mod limits;
pub(crate) mod member;
pub(crate) mod memo;
pub(crate) mod model;
pub(crate) mod reader;
pub(crate) mod relation;
pub(crate) mod row;
pub(crate) mod spec;
pub(crate) mod unknown_members;
pub(crate) mod writer;
