//! Talking to one server, to the primary behind Sentinels, or to a cluster.
//!
//! The `redis` crate supplies single connections. Routing and retrying are done here, because its
//! own cluster client sends a write again when its reply is lost. Every connection speaks RESP3.
//!
//! Each folder uses only those below it:
//!
//! | folder | job |
//! | --- | --- |
//! | `client` | [`Redis`], which the rest of the crate calls: it sends requests, and sends them again when that is safe |
//! | `topology` | which server holds which key, and connecting to it again |
//! | `link` | one open connection |
//! | `request` | commands and scripts |
//! | `config`, `task` | the settings and the login; background work |

mod client;
mod config;
mod link;
mod request;
mod task;
mod topology;

pub use client::{Capability, Connection};
pub(crate) use client::{Cursor, Event, Listener, Redis, ScriptCall, SharedCall, parse};
pub use config::Credentials;
#[cfg(all(feature = "temporary", unix))]
pub(crate) use config::temporary;
pub(crate) use config::{Config, Login};
pub(crate) use link::Observer;
pub use link::{Eviction, ServerInfo};
pub(crate) use request::{Lifetime, Request, Script, script};
pub(crate) use task::Heartbeat;
