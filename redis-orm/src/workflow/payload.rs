//! Inputs, outputs and items as JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{RunId, limits};
use crate::error::{BoxError, Cause};
use crate::{Error, Result, fidelity};

/// A value that a run stores: an input, an output or a fan-out item. Every serde type is one.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a run",
    label = "inputs, outputs and fan-out items are stored as JSON",
    note = "use an owned type with `#[derive(serde::Serialize, serde::Deserialize)]`"
)]
pub trait Payload: Serialize + DeserializeOwned {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Payload for T {}

/// Appends `value`, unless JSON would bring it back changed.
pub(super) fn write<T: Serialize>(out: &mut Vec<u8>, value: &T) -> serde_json::Result<()> {
    let start = out.len();
    serde_json::to_writer(&mut *out, value)?;
    // Whatever JSON cannot hold, it writes as `null`.
    let json = &out[start..];
    if json.contains(&b'n')
        && json.windows(4).any(|word| word == b"null")
        && let Some(loss) = fidelity::lost_to_null(value)
    {
        return Err(serde::ser::Error::custom(loss));
    }
    Ok(())
}

/// Where a value belongs, for errors to name.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) workflow: &'a str,
    /// `None` before the run exists.
    pub(super) run: Option<RunId>,
    /// The input, job or step.
    pub(super) field: &'a str,
}

impl Place<'_> {
    /// Encodes a value that may take up to `limit` bytes.
    pub(super) fn encode<T: Serialize>(self, value: &T, limit: usize) -> Result<Vec<u8>> {
        let mut json = Vec::new();
        write(&mut json, value).map_err(|error| self.unwritable(error))?;
        Error::check_size(json.len(), limit, || {
            format!("the JSON of `{}` in {}", self.field, self.workflow)
        })?;
        Ok(json)
    }

    pub(super) fn decode<T: DeserializeOwned>(self, json: &[u8]) -> Result<T> {
        serde_json::from_slice(json).map_err(|error| self.unreadable(error))
    }

    pub(super) fn unwritable(self, source: impl Into<BoxError>) -> Error {
        Error::Encode {
            model: self.workflow.to_owned(),
            id: self.id(),
            field: Some(self.field.to_owned()),
            source: Cause::new(source),
        }
    }

    pub(super) fn unreadable(self, source: impl Into<BoxError>) -> Error {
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
pub(super) fn check_name(name: &str, what: &str) -> Result<()> {
    Error::check_size(name.len(), limits::NAME, || what.to_owned())
}
