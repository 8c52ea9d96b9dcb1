//! Tables, against real servers.

mod bad_input;
mod crowds;
mod eviction;
mod expiry;
mod faults;
mod field_change;
mod fixtures;
mod hot_records;
mod long_values;
mod newer_values;
mod oracle;
mod queries;
mod races;
mod records;
mod repair;
mod rivals;
mod round_trips;
mod schema_change;
mod scopes;
mod shards;
mod slots;
mod transactions;
mod untyped;
mod values;
