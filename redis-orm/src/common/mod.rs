//! Mechanisms that more than one of tables, caches and workflows can use. They know nothing of the three.

pub(crate) mod batch;
pub(crate) mod directory;
pub(crate) mod near;
pub(crate) mod outbox;
pub(crate) mod watch;
