//! Connecting, on every topology.

mod own_commands;
mod refusals;
mod temporary;
