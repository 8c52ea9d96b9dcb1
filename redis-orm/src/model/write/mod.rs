//! Changing records: one [`Op`](op::Op) for each change, and the ways to send ops to `commit.lua`.

pub(crate) mod bulk;
pub(crate) mod cascade;
mod commit;
pub(crate) mod deadline;
pub(crate) mod linked;
pub(crate) mod op;
pub(crate) mod referrers;
pub(crate) mod reindex;
pub(crate) mod retry;
mod section;
pub(crate) mod send;
pub(crate) mod shared;
pub(crate) mod transaction;
pub(crate) mod upsert;
