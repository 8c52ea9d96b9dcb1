//! Talking to one server, to the primary behind Sentinels, or to a cluster.
//!
//! The client crate supplies single connections. Routing and retrying are done here, because its
//! own cluster client re-sends writes whose replies were lost. Every connection speaks RESP3.

#[cfg(feature = "cluster")]
mod cluster;
mod config;
mod connection;
mod deadline;
mod heartbeat;
mod info;
mod link;
mod listen;
mod node;
mod orphans;
mod pipeline;
mod probe;
mod recover;
mod request;
mod router;
mod scan;
mod script;
#[cfg(feature = "sentinel")]
mod sentinel;
mod shared_attempt;
#[cfg(all(feature = "temporary", unix))]
pub(crate) mod temporary;
mod topology;

pub(crate) use config::Config;
pub use connection::Connection;
pub(crate) use heartbeat::Heartbeat;
pub use info::ServerInfo;
pub(crate) use link::Observer;
pub(crate) use listen::Event;
pub(crate) use orphans::SharedCall;
pub(crate) use request::{Lifetime, Request};
pub(crate) use router::{Redis, parse};
pub(crate) use scan::Cursor;
pub(crate) use script::{Access, Script, ScriptCall, script};
