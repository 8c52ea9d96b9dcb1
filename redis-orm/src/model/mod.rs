//! Tables: records as hashes, with indexes that change in the same step.
//!
//! The typed handles (`Table`, `Record`, `Query`) encode and decode. Everything else is done by
//! `Engine`, which knows a model only by its `Schema`, and by the scripts in `lua/`.

mod audit;
mod check;
mod column;
mod directory;
mod encode;
mod engine;
mod expiry;
mod keys;
mod limits;
mod members;
mod migrate;
mod op;
mod pace;
mod query;
mod record;
mod reference;
mod registry;
mod row;
mod schema;
mod table;
mod transaction;
mod untyped;
mod update;
mod write;

pub use check::{Fault, Problem, Repair};
pub use column::{Column, kind};
pub use migrate::MigrationProgress;
pub use query::{Explanation, Filter, Query, Sort, SortArg};
pub use record::{Record, Tag};
pub use reference::Ref;
pub use schema::Model;
pub use table::{Replaced, Table};
pub use transaction::Transaction;
pub use untyped::{IndexInfo, RecordInfo, StoredTable, TableInfo};
pub use update::Update;

pub(crate) mod prelude {
    pub use super::{Filter, Model, Record, Ref, Table};
}

/// What the output of `#[model]` calls.
pub(crate) mod private {
    pub use super::column::{indexed, json, scalar, stored};
    pub use super::encode::Writer;
    pub use super::row::{BadField, Reader};
    pub use super::schema::{Options, Schema};

    /// The error of a model's validation.
    pub type Invalid = crate::base::error::BoxError;

    /// Runs the function that `validate` names.
    pub fn validate<M, E: Into<Invalid>>(
        value: &M,
        rule: impl FnOnce(&M) -> Result<(), E>,
    ) -> Result<(), Invalid> {
        rule(value).map_err(Into::into)
    }
}
