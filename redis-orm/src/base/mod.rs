//! What every layer may use. Nothing here talks to Redis.

pub(crate) mod error;
pub(crate) mod fidelity;
pub(crate) mod key;
pub(crate) mod lua;
pub(crate) mod millis;
pub(crate) mod pack;
pub(crate) mod page;
pub(crate) mod sealed;
pub(crate) mod token;
