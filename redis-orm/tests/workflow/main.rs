//! Workflows on a real server.

mod graphs;
mod support;
