//! The records that a table with `near` keeps in the process.

use std::fmt;
use std::sync::Arc;

use crate::Db;
use crate::common::near::{Near, Tracking};
use crate::model::schema::row::Row;

pub(crate) struct Copies {
    pub(super) near: Option<Arc<Near<Row>>>,
    /// Writes tell it even without `near`, since another model of the same table may keep copies.
    pub(crate) tracking: Arc<Tracking>,
}

/// Calls a function when it is dropped, which is when a write has ended in any way.
pub(crate) struct Afterwards<F: Fn()>(pub(crate) F);

impl<F: Fn()> Drop for Afterwards<F> {
    fn drop(&mut self) {
        self.0();
    }
}

impl Copies {
    pub(super) fn of<M: 'static>(db: &Db, capacity: u64) -> Self {
        Self {
            near: (capacity > 0).then(|| Near::of::<M>(db, capacity)),
            tracking: db.state(),
        }
    }
}

impl fmt::Debug for Copies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Copies").finish_non_exhaustive()
    }
}
