//! The one protocol behind typed caches, functions and value caches, for single entries, batches and lists.
//!
//! Each module imports only those in later rows.
//!
//! | modules | job |
//! | --- | --- |
//! | `lending` | Reads whose caller runs the load itself. |
//! | `read`, `write`, `ids`, `clear` | The calls that the API makes. |
//! | `background` | Loads that no caller waits for. |
//! | `miss` | Turns a miss into a value, with one load for all who want it. |
//! | `lookup` | Decides whether what memory or Redis has is a hit. |
//! | `holder` | Ends a call's leases and intents, even if the call is dropped. |
//! | `encoding` | Decides whether a value is stored, and for how long. |
//! | `versions` | Takes the versions of tags and tables that a value is stored with. |
//! | `state` | A handle's settings, and what all handles of one cache share. |
//! | `origin_call`, `nesting`, `locks`, `stats` | Pieces that know nothing of Redis. |

pub(super) mod background;
pub(super) mod clear;
mod encoding;
mod holder;
pub(super) mod ids;
pub(super) mod lending;
mod locks;
mod lookup;
mod miss;
mod nesting;
mod origin_call;
pub(super) mod read;
pub(super) mod state;
pub(super) mod stats;
mod versions;
pub(super) mod write;
