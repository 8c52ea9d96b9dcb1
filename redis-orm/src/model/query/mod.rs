//! Answering queries, without the model's Rust types.
//!
//! A [`Condition`](condition::Condition) and an [`Order`](order::Order) make a [`Plan`](plan::Plan), which
//! lists the paths through the indexes that could answer. A [`Search`](search::Search) has one walk for
//! each shard, and a walk calls `step.lua` until it has enough.

mod composite;
pub(crate) mod condition;
pub(crate) mod groups;
pub(crate) mod node;
pub(crate) mod order;
pub(crate) mod path;
pub(crate) mod plan;
pub(crate) mod ranges;
pub(crate) mod search;
mod step;
#[cfg(test)]
mod tests;
mod walk;
