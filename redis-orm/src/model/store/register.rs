//! The call to `register.lua`.

use super::constants::{FORMAT_CONSTANTS, IndexState};

use super::registry::Registry;
use super::shards::Shards;
use crate::Result;
use crate::conn::{Lifetime, Script, script};
use crate::model::schema::spec::Schema;

script! {
    static REGISTER = Script::writes("model/store/register.lua")
        .deriving_keys()
        .with(&[FORMAT_CONSTANTS, IndexState::CONSTANTS]);
}

/// Registers a program's indexes in one shard, and makes the registry outlive the shard's records.
pub(crate) struct Register<'a> {
    /// The layout, a space, and the labels.
    pub(crate) signature: &'a [u8],
    /// A JSON object with the description of each label.
    pub(crate) descriptions: &'a str,
}

impl<'a> Register<'a> {
    pub(crate) fn indexes_of(schema: &'a Schema) -> Self {
        Self {
            signature: &schema.signature,
            descriptions: &schema.descriptions,
        }
    }

    pub(crate) async fn send(self, shards: &Shards, shard: usize) -> Result<Registry> {
        let call = shards
            .script(&REGISTER, shard)?
            .arg((self.signature, self.descriptions));
        shards
            .run(call.durable(Lifetime::Unlimited))
            .await
            .map(Registry)
    }
}
