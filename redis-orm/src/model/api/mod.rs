//! The typed handles. They encode and decode, and leave everything else to the layers below.

mod aggregate;
mod combine;
mod expiry;
pub(super) mod export;
pub(super) mod filter;
pub(super) mod generated_id;
pub(super) mod import;
mod maintenance;
mod matches;
pub(super) mod query;
pub(super) mod record;
pub(super) mod reference;
pub(super) mod select;
pub(super) mod sort;
pub(super) mod stored;
mod stored_search;
pub(super) mod table;
pub(super) mod transaction;
pub(super) mod update;
