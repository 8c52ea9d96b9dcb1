//! What every paged listing gives.

use serde::Serialize;

/// Some rows, and where the next ones start.
#[derive(Debug, Clone, Serialize)]
pub struct Page<T, C = String> {
    /// The records, runs or entries.
    pub rows: Vec<T>,
    /// The cursor of the next page, which is safe in a URL; `None` on the last page.
    pub next: Option<C>,
}
