//! Tables, caches and job graphs on plain Redis, from annotated Rust types.
//!
//! Connect with [`Db`], and `use redis_orm::prelude::*`.
//!
//! | module | annotate with | get it by | and use |
//! | --- | --- | --- | --- |
//! | [`mod@model`] | [`#[model]`](macro@model): a table, with indexes, queries and expiry | [`Db::table`] | [`Table`], [`Record`], [`Query`] |
//! | [`cache`] | [`#[cached]`](macro@cached): a look-aside cache that does not go stale | [`Db::cache`] | [`Cache`], [`Origin`] |
//! | [`mod@workflow`] | [`#[job]`](macro@job) or [`workflow!`]: a durable job or graph of jobs, with live progress | [`Db::start`] | [`Job`], [`Run`], [`Worker`] |
//!
//! Every call fails with the one [`Error`].
//!
//! | cargo feature | gives |
//! | --- | --- |
//! | `cluster`, `sentinel`, `tls` | Redis Cluster; Sentinel; `rediss://` through rustls |
//! | `near` | the `near` option of tables and caches |
//! | `cron` | schedules by cron expression, in any time zone |
//! | `metrics`, `opentelemetry` | counts and times through the `metrics` crate; jobs' spans in the traces that started their runs |
//! | `temporary` | `Db::temporary()`, a private server for tests |
//! | `uuid`, `chrono`, `time`, `jiff`, `rust_decimal` | those crates' types as fields |

mod base;
pub mod cache;
mod common;
mod conn;
mod db;
pub mod model;
mod scope;
mod transaction;
mod value;
pub mod workflow;

pub use base::error::{Cause, Error, Result};
pub use base::page::{Cursor, Page};
#[doc(no_inline)]
pub use cache::*;
pub use conn::{Capability, Connection, Credentials, Eviction, ServerInfo};
pub use db::{Db, DbBuilder, Target};
#[doc(no_inline)]
pub use model::*;
pub use redis;
pub use redis_orm_derive::*;
pub use redis_orm_macros::{cached, job, model, workflow};
pub use value::*;
#[doc(no_inline)]
pub use workflow::*;

/// The macros, traits and types of everyday use. It leaves out `Error` and `Result`.
pub mod prelude {
    pub use redis_orm_derive::*;
    pub use redis_orm_macros::{cached, job, model, workflow};

    pub use crate::cache::prelude::*;
    pub use crate::model::prelude::*;
    pub use crate::value::prelude::*;
    pub use crate::workflow::prelude::*;
    pub use crate::{Db, Page};
}

/// What generated code calls. It is not part of the API, and changes with any release.
#[doc(hidden)]
pub mod __private {
    pub use redis_orm_macros::{__Cached, __Model};
    pub use serde;

    pub use crate::__equality as equality;
    pub use crate::base::fidelity::{Equality, EqualityOf, NoEquality};

    #[cfg(all(feature = "temporary", unix))]
    pub use crate::conn::temporary::ServerProcess;

    pub mod cache {
        pub use crate::cache::private::*;
    }
    pub mod model {
        pub use crate::model::private::*;
    }
    pub mod value {
        pub use crate::value::private::*;
    }
    pub mod workflow {
        pub use crate::workflow::private::*;
    }
}
