//! The call to `show.lua`.

use std::collections::BTreeMap;

use super::constants::FORMAT_CONSTANTS;
use super::engine::NO_KEY;
use super::shards::Shards;
use crate::Result;
use crate::conn::{Script, script};

script! {
    static SHOW = Script::reads("model/store/show.lua").with(&[FORMAT_CONSTANTS]);
}

/// All that one record's key holds.
pub(crate) struct Shown {
    pub(crate) fields: BTreeMap<Vec<u8>, Vec<u8>>,
    pub(crate) ttl_ms: Option<u64>,
    pub(crate) deadline_ms: Option<u64>,
}

impl Shown {
    /// The name and the text of each field but the library's own. [`bytes_of`] reads such text back.
    pub(crate) fn texts(&self) -> BTreeMap<String, String> {
        let fields = self
            .fields
            .iter()
            .filter(|(name, _)| !name.starts_with(b"@"));
        fields
            .map(|(name, value)| (text_of(name), text_of(value)))
            .collect()
    }
}

/// Writes a backslash as `\\`, and a byte that is not UTF-8 as `\xNN`.
fn text_of(bytes: &[u8]) -> String {
    let chunks = bytes.utf8_chunks();
    chunks
        .map(|chunk| {
            format!(
                "{}{}",
                chunk.valid().replace('\\', r"\\"),
                chunk.invalid().escape_ascii()
            )
        })
        .collect()
}

/// The bytes that this text stands for, unless it has a backslash that starts no escape.
pub(crate) fn bytes_of(mut text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some((plain, escape)) = text.split_once('\\') {
        let (byte, length) = match escape.starts_with('\\') {
            true => (b'\\', 1),
            false => (
                u8::from_str_radix(escape.strip_prefix('x')?.get(..2)?, 16).ok()?,
                3,
            ),
        };
        bytes.extend(plain.bytes().chain([byte]));
        text = &escape[length..];
    }
    bytes.extend(text.bytes());
    Some(bytes)
}

/// Reads the record with this id, whatever fields it has.
pub(crate) async fn show(shards: &Shards, id: &str) -> Result<Option<Shown>> {
    let call = shards.redis()?.script(&SHOW, [shards.keys.record(id)]);
    let (fields, millis, deadline): (_, i64, i64) = call.run().await?;
    Ok((millis != NO_KEY).then(|| Shown {
        fields,
        ttl_ms: millis.try_into().ok(),
        deadline_ms: deadline.try_into().ok(),
    }))
}
