//! Rows with their type erased, so that the engine is compiled once for all caches.

use std::any::Any;
use std::sync::Arc;

/// A row of the cache's own type.
pub(crate) type Row = Arc<dyn Any + Send + Sync>;

/// What the origin has for one entry.
#[derive(Clone)]
pub(crate) enum Content {
    Absent,
    Row(Row),
    /// Rows with their fields in the list's hash, in any order.
    List(Arc<[(String, Row)]>),
}

impl Content {
    pub(crate) fn from_row<V: Send + Sync + 'static>(row: Option<V>) -> Self {
        row.map_or(Self::Absent, |row| Self::Row(Arc::new(row)))
    }

    pub(crate) fn into_row<V: Send + Sync + 'static>(self) -> Option<Arc<V>> {
        match self {
            Self::Row(row) => row.downcast().ok(),
            Self::Absent | Self::List(_) => None,
        }
    }

    pub(crate) fn elements(&self) -> &[(String, Row)] {
        match self {
            Self::List(elements) => elements,
            Self::Absent | Self::Row(_) => &[],
        }
    }

    /// The highest number that names an element of the list, or zero.
    pub(crate) fn highest_id(&self) -> u128 {
        let ids = self
            .elements()
            .iter()
            .filter_map(|(field, _)| field.parse().ok());
        ids.max().unwrap_or(0)
    }
}
