//! Connecting, on every topology.

mod cluster;
mod credentials;
mod hosted;
mod notes;
mod order;
mod overload;
mod own_commands;
mod refusals;
mod replicas;
mod sentinel;
mod spans;
mod temporary;
mod tls;
mod walks;
