//! A field type of our own, which can only hold a valid value.

use serde::{Deserialize, Serialize};

/// An e-mail address, in lower case.
#[derive(Clone, Debug, PartialEq, redis_orm::Field, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Email(String);

impl TryFrom<String> for Email {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let address = text.trim().to_lowercase();
        match garde::rules::email::parse_email(&address) {
            Ok(()) => Ok(Self(address)),
            Err(why) => Err(format!("not an e-mail address: {why}")),
        }
    }
}

impl std::fmt::Display for Email {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
