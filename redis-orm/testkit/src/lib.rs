//! Real servers, a faulty proxy and child processes for the tests and benchmarks.
//!
//! Everything listens on loopback and ends with the process that started it. `REDIS_ORM_SERVER`
//! names the server's program, and `REDIS_ORM_TEST_TOPOLOGY=cluster` puts every [`Bed`] on a cluster.

mod bed;
mod child;
mod cluster;
mod port;
mod proxy;
mod sentinel;
mod server;
mod tls;
mod wait;

pub use bed::{Bed, connect};
pub use child::Child;
pub use cluster::Cluster;
pub use port::Port;
pub use proxy::Proxy;
pub use sentinel::Sentinels;
pub use server::Server;
pub use tls::{TlsServer, certificates};
pub use wait::{PATIENCE, eventually, pause_when, runtime, within};
