//! Changing records: one [`Op`](op::Op) for each change, and the ways to send ops to `commit.lua`.

pub(crate) mod bulk;
pub(crate) mod cascade;
mod commit;
pub(crate) mod deadline;
pub(crate) mod op;
mod referrers;
pub(crate) mod reindex;
pub(crate) mod retry;
pub(crate) mod send;
pub(crate) mod shared;
pub(crate) mod transaction;
pub(crate) mod upsert;
