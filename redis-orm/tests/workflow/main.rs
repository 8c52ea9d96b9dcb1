//! Workflows on a real server.

mod bad_input;
mod clearing;
mod costs;
mod crashes;
mod damage;
mod deploys;
mod failures;
mod fairness;
mod faults;
mod graphs;
mod losses;
mod nesting;
mod random;
mod runs;
mod signals;
mod support;
mod tools;
mod tracking;
mod workers;
