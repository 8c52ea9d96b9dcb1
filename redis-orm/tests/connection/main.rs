//! Connecting, on every topology.

mod own_commands;
mod refusals;
mod sentinel;
mod spans;
mod temporary;
