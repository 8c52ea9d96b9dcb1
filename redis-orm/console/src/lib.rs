//! A live dashboard for the runs, tables and caches of [`redis_orm`], as an `axum` router.
//!
//! It needs none of your types, and loads nothing from the network. This package also holds the
//! `redis-orm` command; turn off its default features to leave that out.
//!
//! ```no_run
//! # fn app(db: redis_orm::Db) -> axum::Router {
//! use redis_orm_console::Dashboard;
//!
//! let dashboard = Dashboard::new(db).host("ops.example.com").router();
//! // Put your own login in front of it, with `layer`.
//! axum::Router::new().nest_service("/admin", dashboard)
//! # }
//! ```

mod access;
mod chart;
mod chrome;
mod graph;
#[doc(hidden)]
pub mod health;
mod pages;
mod paging;
mod place;
mod problem;
#[doc(hidden)]
pub mod selection;
mod surveys;
#[doc(hidden)]
pub mod typed;
mod widgets;
#[doc(hidden)]
pub mod wording;

use std::fmt;
use std::sync::Arc;

use axum::{Router, middleware};
use redis_orm::Db;

use access::Access;

/// The dashboard of one [`Db`].
///
/// Whoever reaches it can read all that is stored, operate and delete runs, pause queues and schedules,
/// and drop cache entries.
#[must_use = "call `router`"]
pub struct Dashboard {
    db: Db,
    access: Access,
}

impl Dashboard {
    /// A dashboard that answers at `localhost` and at IP addresses, with no login.
    pub fn new(db: Db) -> Self {
        Self {
            db,
            access: Access::default(),
        }
    }

    /// Also answers at this host name. Others are refused, so that a web page cannot reach the
    /// dashboard by pointing a name of its own at it.
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.access.hosts.push(name.into());
        self
    }

    /// Asks for this token, as the password of HTTP Basic authentication with any user name.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.access.token = Some(token.into());
        self
    }

    /// The router, to serve, or to mount under any path with `nest_service`.
    pub fn router(self) -> Router {
        pages::routes(self.db).layer(middleware::from_fn_with_state(
            Arc::new(self.access),
            access::check,
        ))
    }
}

impl fmt::Debug for Dashboard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dashboard")
            .field("db", &self.db)
            .field("hosts", &self.access.hosts)
            .finish_non_exhaustive()
    }
}
