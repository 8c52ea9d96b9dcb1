//! Tables, caches and job graphs on plain Redis, from annotated Rust types.

mod builder;
mod cache;
mod conn;
mod db;
mod error;
mod key;
mod model;
mod scope;
mod token;
mod value;
mod workflow;

pub use builder::{DbBuilder, Target};
pub use cache::*;
pub use conn::{Connection, ServerInfo};
pub use db::Db;
pub use error::{Cause, Error, Result};
pub use model::*;
pub use redis;
pub use redis_orm_derive::*;
pub use redis_orm_macros::{cached, model, workflow};
pub use value::*;
pub use workflow::*;

/// The macros, traits and types of everyday use. It leaves out `Error` and `Result`.
pub mod prelude {
    pub use redis_orm_derive::*;
    pub use redis_orm_macros::{cached, model, workflow};

    pub use crate::Db;
    pub use crate::cache::prelude::*;
    pub use crate::model::prelude::*;
    pub use crate::value::prelude::*;
    pub use crate::workflow::prelude::*;
}

/// What generated code calls. It is not part of the API, and changes with any release.
#[doc(hidden)]
pub mod __private {
    pub use redis_orm_macros::{__Cached, __Model};
    pub use serde;

    pub use crate::cache::private as cache;
    #[cfg(all(feature = "temporary", unix))]
    pub use crate::conn::temporary::ServerProcess;
    pub use crate::model::private as model;
    pub use crate::value::private as value;
    pub use crate::workflow::private as workflow;
}
