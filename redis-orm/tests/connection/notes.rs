//! The table that these tests write to.

use redis_orm::prelude::*;

#[model(exclude = ["body"])]
#[derive(Debug)]
pub struct Note {
    pub id: u32,
    pub version: u32,
    pub body: String,
}

/// A note whose body has so many bytes.
pub fn note(id: u32, version: u32, bytes: usize) -> Note {
    let body = "x".repeat(bytes);
    Note { id, version, body }
}
