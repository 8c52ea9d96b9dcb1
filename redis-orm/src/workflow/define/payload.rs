//! Inputs, outputs and items as JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::error::{BoxError, Cause};
use crate::base::fidelity::Equality;
use crate::base::sealed::Seal;
use crate::workflow::types::{RunId, limits};
use crate::{Error, Result};

/// A value that a run stores: an input, an output, a fan-out item or a step's value. Every serde type is one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a run",
    label = "inputs, outputs, fan-out items and the values of steps are stored as JSON",
    note = "use an owned type with `#[derive(serde::Serialize, serde::Deserialize)]`"
)]
// With serde's traits as supertraits, a type that lacks them would be reported three times.
pub trait Payload: Sized {
    #[doc(hidden)]
    fn __write(out: &mut Vec<u8>, value: &Self, equality: Equality<Self>)
    -> serde_json::Result<()>;

    #[doc(hidden)]
    fn __read(json: &[u8], _: Seal) -> serde_json::Result<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Payload for T {
    fn __write(
        out: &mut Vec<u8>,
        value: &Self,
        equality: Equality<Self>,
    ) -> serde_json::Result<()> {
        equality.write_json(out, value)
    }

    fn __read(json: &[u8], _: Seal) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }
}

pub(super) fn read<T: Payload>(json: &[u8]) -> serde_json::Result<T> {
    T::__read(json, Seal)
}

/// Where a value belongs, for errors to name.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Location<'a> {
    pub(crate) workflow: &'a str,
    /// `None` before the run exists.
    pub(crate) run: Option<RunId>,
    /// The input, job or step.
    pub(crate) field: &'a str,
}

impl Location<'_> {
    /// Encodes a value that may take up to `limit` bytes.
    pub(crate) fn encode<T: Payload>(
        self,
        value: &T,
        equality: Equality<T>,
        limit: usize,
    ) -> Result<Vec<u8>> {
        let mut json = Vec::new();
        T::__write(&mut json, value, equality).map_err(|error| self.unwritable(error))?;
        Error::check_size(json.len(), limit, || {
            format!("the JSON of `{}` in {}", self.field, self.workflow)
        })?;
        Ok(json)
    }

    pub(crate) fn decode<T: Payload>(self, json: &[u8]) -> Result<T> {
        read(json).map_err(|error| self.unreadable(error))
    }

    pub(crate) fn unwritable(self, source: impl Into<BoxError>) -> Error {
        Error::Encode {
            model: self.workflow.to_owned(),
            id: self.id(),
            field: Some(self.field.to_owned()),
            source: Cause::new(source),
        }
    }

    pub(crate) fn unreadable(self, source: impl Into<BoxError>) -> Error {
        Error::Decode {
            model: self.workflow.to_owned(),
            id: self.id(),
            field: Some(self.field.to_owned()),
            source: Cause::new(source),
        }
    }

    fn id(self) -> String {
        self.run
            .map_or_else(|| "new run".to_owned(), |id| id.to_string())
    }
}

/// Refuses a link's id, a key or a step's name that is too long.
pub(crate) fn check_name(name: &str, what: &str) -> Result<()> {
    Error::check_size(name.len(), limits::NAME, || what.to_owned())
}
