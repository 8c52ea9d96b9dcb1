//! The entities that runs are tied to.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::{Error, Result};

/// The entity that a run is tied to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RunLink {
    /// Its kind, such as `User`.
    pub label: String,
    /// Its id.
    pub id: String,
}

impl fmt::Display for RunLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.label, self.id)
    }
}

/// Reads `User(10)`, or `User:10`, which a shell needs no quotes for.
impl FromStr for RunLink {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let link = text.trim();
        let parts = link
            .find(['(', ':'])
            .and_then(|at| match link.split_at(at) {
                (label, id) if id.starts_with(':') => Some((label, &id[1..])),
                (label, id) => Some((label, id[1..].strip_suffix(')')?)),
            });
        let (label, id) = parts.ok_or_else(|| Error::Parse {
            expected: "link, such as User(10)".to_owned(),
            text: text.to_owned(),
        })?;
        Ok(Self {
            label: label.trim().to_owned(),
            id: id.to_owned(),
        })
    }
}
