//! Making errors, and asking about them.

use std::fmt;

use super::{BoxError, Cause, Error, Result};

impl Error {
    /// Whether Redis was out of reach, so that the call may work later.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Indeterminate { .. })
    }

    /// [`NotFound`](Self::NotFound), for code of your own that meets a `None`.
    pub fn not_found(model: impl fmt::Display, id: impl fmt::Display) -> Self {
        Self::NotFound {
            model: model.to_string(),
            id: id.to_string(),
        }
    }

    pub(crate) fn config(reason: impl Into<String>) -> Self {
        Self::Config {
            reason: reason.into(),
        }
    }

    pub(crate) fn server(source: impl Into<BoxError>) -> Self {
        Self::Server {
            source: Cause::new(source),
        }
    }

    /// Refuses a `size` that is past its `limit`.
    pub(crate) fn check_size(
        size: usize,
        limit: usize,
        what: impl FnOnce() -> String,
    ) -> Result<()> {
        if size > limit {
            return Err(Self::TooLarge {
                what: what(),
                size,
                limit,
            });
        }
        Ok(())
    }
}
