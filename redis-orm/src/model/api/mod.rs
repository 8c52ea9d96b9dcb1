//! The typed handles. They encode and decode, and leave everything else to the layers below.

mod expiry;
pub(super) mod filter;
mod maintenance;
mod matches;
pub(super) mod query;
pub(super) mod record;
pub(super) mod reference;
pub(super) mod sort;
pub(super) mod stored;
pub(super) mod table;
pub(super) mod transaction;
pub(super) mod update;
