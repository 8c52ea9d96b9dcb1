//! Finding records by an index, without their Rust type.

use futures_util::future::try_join_all;

use super::stored::{RecordInfo, StoredTable};
use crate::base::page::Cursor;
use crate::model::schema::index::Description;
use crate::model::schema::member::past;
use crate::model::store::registry::Registry;
use crate::model::store::show::bytes_of;
use crate::value::indexed_value;
use crate::{Error, Page, Result};

impl StoredTable {
    /// As [`page`](Self::page), for the records that have these `values` in the index with this
    /// [`name`](crate::IndexInfo::name). There is a value for each of its fields, written as a record shows it.
    ///
    /// For a list give an element, for words one word, and for a map `KEY` or `KEY=VALUE`. A field of another
    /// crate's type needs that crate's feature. Bytes that are not UTF-8, and a field with an `Ordered` of your own,
    /// cannot be searched. Each gives [`Error::Parse`]. A record that was last written by a program without the index
    /// is found once it is migrated.
    pub async fn find(
        &self,
        index: &str,
        values: &[&str],
        after: impl Cursor,
        limit: usize,
    ) -> Result<Page<RecordInfo>> {
        let entry = self.0.traced("find", self.entry(index, values)).await?;
        let end = past(&entry);
        self.page_of((entry, end), after.text(), limit).await
    }

    /// What the members with these values start with. A field may have several indexes, as during a change of its type.
    async fn entry(&self, name: &str, values: &[&str]) -> Result<Vec<u8>> {
        let shards = &self.0;
        let mut registries =
            try_join_all(shards.each().map(|shard| Registry::read(shards, shard))).await?;
        registries.retain(Registry::exists);
        let mut indexes = Vec::from_iter(registries.iter().take(1).flat_map(Registry::indexes));
        indexes.retain(|(_, about)| about.name == name);
        let mut refusal = Error::not_found("index", name);
        for (label, about) in indexes {
            if !registries.iter().all(|registry| registry.is_ready(&label)) {
                refusal = Error::Refused {
                    reason: format!("the index `{name}` of {} needs `migrate`", shards.name),
                };
            } else if let Some(value) = value_in(&about, values) {
                return Ok([&label[..], &value].concat());
            } else {
                refusal = Error::Parse {
                    expected: format!("value of `{name}` ({})", about.encodings.join(", ")),
                    text: values.join(", ").chars().take(200).collect(),
                };
            }
        }
        Err(refusal)
    }
}

fn value_in(index: &Description, texts: &[&str]) -> Option<Vec<u8>> {
    let parts = index.encodings.iter().zip(texts);
    let parts = parts.map(|(encoding, text)| {
        // A record shows a backslash doubled. One that starts no escape can only mean itself.
        let bytes = bytes_of(text).unwrap_or_else(|| text.as_bytes().to_vec());
        indexed_value(encoding, str::from_utf8(&bytes).ok()?)
    });
    let parts = parts.collect::<Option<Vec<_>>>()?;
    (texts.len() == index.encodings.len()).then(|| parts.concat())
}
