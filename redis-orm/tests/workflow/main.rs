//! Workflows on a real server.

mod bad_input;
mod children;
mod claims;
mod clearing;
mod costs;
mod crashes;
mod damage;
mod debounce;
mod deploys;
mod failures;
mod fairness;
mod faults;
mod functions;
mod graphs;
mod limits;
mod losses;
mod nesting;
mod operating;
mod order;
mod pausing;
mod pressure;
mod random;
mod runs;
mod signals;
mod starting;
mod support;
mod tenants;
mod times;
mod tools;
#[cfg(any(feature = "cluster", feature = "sentinel"))]
mod topologies;
mod tracking;
mod transactions;
mod waits;
mod workers;
