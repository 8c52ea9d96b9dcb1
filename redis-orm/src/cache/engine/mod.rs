//! The one protocol behind typed caches and value caches, for single entries, batches and lists.
//!
//! Each module imports only those in later rows.
//!
//! | modules | job |
//! | --- | --- |
//! | `read`, `write`, `ids`, `clear` | The calls that the API makes. |
//! | `miss` | Turns a miss into a value, with one load for all who want it. |
//! | `lookup` | Decides whether what memory or Redis has is a hit. |
//! | `holder` | Ends a call's leases and intents, even if the call is dropped. |
//! | `encoding` | Decides whether a value is stored, and for how long. |
//! | `state` | A handle's settings, and what all handles of one cache share. |
//! | `origin_call`, `nesting`, `locks`, `stats` | Pieces that know nothing of Redis. |

pub(super) mod clear;
mod encoding;
mod holder;
pub(super) mod ids;
mod locks;
mod lookup;
mod miss;
mod nesting;
mod origin_call;
pub(super) mod read;
pub(super) mod state;
pub(super) mod stats;
pub(super) mod write;
