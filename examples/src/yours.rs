//! Stand-ins for the application's own code in the README.

use std::convert::Infallible;

use redis_orm::Cached;
use redis_orm::prelude::*;

/// An origin with no rows.
#[derive(Debug)]
pub struct Products;

impl<T: Cached> Origin<T> for Products {
    type Error = Infallible;

    async fn load(&self, _: &T::Key) -> Result<Option<T>, Infallible> {
        Ok(None)
    }
}

/// A job that has nothing to do.
#[derive(Debug)]
pub struct Charge;

pub use Charge as Ship;

impl Job for Charge {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult {
        Ok(())
    }
}
