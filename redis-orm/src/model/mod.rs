//! Tables: structs stored as hashes, with indexes, queries and expiry.
//!
//! Put [`#[model]`](macro@crate::model) on a struct, and open its table with [`Db::table`](crate::Db::table).
//!
//! ```no_run
//! use redis_orm::prelude::*;
//!
//! #[model(unique = "email")]
//! struct User { id: u64, email: String, age: u32 }
//!
//! # async fn run(db: Db) -> redis_orm::Result<()> {
//! let users = db.table::<User>();
//! users.create(User { id: 1, email: "ann@example.com".into(), age: 26 }).await?;
//! users.update(1).add(User::AGE, 1).await?;
//! let adults = users.find(User::AGE.ge(18)).order_by(User::AGE.desc()).limit(20).list().await?;
//! # Ok(()) }
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | create, read and delete | [`Table`], which gives a [`Record`] |
//! | change | [`Record::save`], [`Update`], [`Transaction`] |
//! | query | a field's [`Column`] constant, which makes a [`Filter`] or a [`Sort`] for a [`Query`] |
//! | point to another record | [`Ref`] |
//! | add or mend indexes | [`Table::migrate`], [`Table::check`], [`Table::repair`] |
//! | look at a table without its type | [`StoredTable`] |
//!
//! Everything here is also at the crate's root.

// Each layer imports only those that come after it: api, maintain, query, write, store, schema.
mod api;
mod maintain;
mod query;
mod schema;
mod store;
mod write;

pub use api::export::Exported;
pub use api::filter::Filter;
pub use api::generated_id::GeneratedId;
pub use api::import::Imported;
pub use api::query::{Explanation, Query};
pub use api::record::{Record, Tag};
pub use api::reference::Ref;
pub use api::select::Selection;
pub use api::sort::{Sort, SortArg};
pub use api::stored::{IndexInfo, RecordInfo, StoredTable, TableInfo};
pub use api::table::{Replaced, Table, ValueOrRecord};
pub use api::transaction::Transaction;
pub use api::update::Update;
pub use maintain::check::{Fault, Problem, Repair};
pub(crate) use maintain::clear::Clearing;
pub use maintain::migrate::MigrationProgress;
pub use schema::column::Column;
pub use schema::kind;
pub use schema::model::{Model, OwnId, Replaceable};
pub use schema::relation::Referable;

pub(crate) mod prelude {
    pub use super::{Filter, Model, Record, Ref, Table};
}

/// What the output of `#[model]` calls.
pub(crate) mod private {
    pub use super::schema::column::{indexed, json, scalar, stored, words};
    pub use super::schema::model::schema_of;
    pub use super::schema::reader::{BadField, Reader};
    pub use super::schema::spec::{Options, Schema};
    pub use super::schema::writer::Writer;

    /// Whether the `near` option can be used.
    pub const HAS_NEAR: bool = cfg!(feature = "near");

    /// Runs the function that `before_save` names.
    pub fn before_save<M>(value: &mut M, hook: impl FnOnce(&mut M)) {
        hook(value);
    }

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
