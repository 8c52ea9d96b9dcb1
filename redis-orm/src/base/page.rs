//! What every paged listing gives.

use serde::Serialize;

use super::sealed::Seal;
use crate::{Error, Result};

/// Some rows, and where the next ones start.
#[derive(Debug, Clone, Serialize)]
pub struct Page<T, C = String> {
    /// The records, runs or entries.
    pub rows: Vec<T>,
    /// The cursor of the next page, which is safe in a URL; `None` on the last page.
    pub next: Option<C>,
}

/// Where a page starts: a cursor's text, or an `Option` of it such as [`Page::next`].
pub trait Cursor {
    #[doc(hidden)]
    const SEAL: Seal;

    /// The text, or `None` for the first page.
    fn text(&self) -> Option<&str>;
}

impl Cursor for str {
    const SEAL: Seal = Seal;

    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

impl Cursor for String {
    const SEAL: Seal = Seal;

    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

impl<C: Cursor + ?Sized> Cursor for &C {
    const SEAL: Seal = Seal;

    fn text(&self) -> Option<&str> {
        (**self).text()
    }
}

impl<C: Cursor> Cursor for Option<C> {
    const SEAL: Seal = Seal;

    fn text(&self) -> Option<&str> {
        self.as_ref()?.text()
    }
}

/// Refuses a page of no rows, which could not say where the next starts, or of more than `largest`.
pub(crate) fn check_page_size(rows: usize, largest: usize) -> Result<()> {
    if rows == 0 {
        return Err(Error::Refused {
            reason: "a page needs a limit of at least 1".to_owned(),
        });
    }
    Error::check_size(rows, largest, || "a page, in rows,".to_owned())
}
