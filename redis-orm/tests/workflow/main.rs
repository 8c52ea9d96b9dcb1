//! Workflows on a real server.

mod bad_input;
mod clearing;
mod costs;
mod crashes;
mod deploys;
mod failures;
mod fairness;
mod faults;
mod graphs;
mod losses;
mod random;
mod runs;
mod support;
mod tools;
mod tracking;
mod workers;
