//! Connecting, on every topology.

mod cluster;
mod order;
mod own_commands;
mod refusals;
mod sentinel;
mod spans;
mod temporary;
mod walks;
