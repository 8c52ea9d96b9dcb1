//! What every paged listing gives.

use serde::Serialize;

use self::sealed::Sealed;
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
pub trait Cursor: Sealed {
    /// The text, or `None` for the first page.
    fn text(&self) -> Option<&str>;
}

mod sealed {
    pub trait Sealed {}
}

impl Sealed for str {}
impl Sealed for String {}
impl<C: Cursor + ?Sized> Sealed for &C {}
impl<C: Cursor> Sealed for Option<C> {}

impl Cursor for str {
    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

impl Cursor for String {
    fn text(&self) -> Option<&str> {
        Some(self)
    }
}

impl<C: Cursor + ?Sized> Cursor for &C {
    fn text(&self) -> Option<&str> {
        (**self).text()
    }
}

impl<C: Cursor> Cursor for Option<C> {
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
