//! Looking at tables without their Rust types, as a console does.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures_util::future::try_join_all;
use serde::Serialize;
use tracing::Instrument;

use crate::base::page::{Cursor, check_page_size};
use crate::model::schema::member::{PRIMARY, Range, id_of, successor, whole};

use crate::model::store::count::count;
use crate::model::store::directory;
use crate::model::store::members::Members;
use crate::model::store::registry::Registry;
use crate::model::store::shards::Shards;
use crate::model::store::show::show;
use crate::model::store::sweep::sweep;
use crate::{Db, Error, Page, Result};

const LARGEST_PAGE: usize = 1000;

/// A stored table, known by its name alone. From [`Db::stored_table`].
#[derive(Debug, Clone)]
pub struct StoredTable(pub(super) Shards);

/// What a table holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TableInfo {
    /// Its stored name.
    pub name: String,
    /// Its number of shards.
    pub shards: usize,
    /// Its number of records.
    pub records: usize,
    /// The expired records whose index entries a sweep would reclaim.
    pub expired: usize,
    /// Its indexes, by name.
    pub indexes: Vec<IndexInfo>,
}

/// One of a table's indexes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct IndexInfo {
    /// Its field, or the fields of a composite constraint, as in `"tenant, slug"`.
    pub name: String,
    /// Whether it is a unique constraint.
    pub unique: bool,
    /// Whether it is built. If not, a program that declares it must run `migrate`.
    pub ready: bool,
}

/// A record as text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RecordInfo {
    /// Its id, as in its key: `%`, `:`, `/`, braces and control characters are percent-encoded,
    /// and `:` joins the parts.
    pub id: String,
    /// The text of each stored field. A backslash is shown as `\\`, and a byte that is not UTF-8 as `\xNN`.
    pub fields: BTreeMap<String, String>,
    /// The milliseconds that it has left, if it has a deadline.
    pub ttl_ms: Option<u64>,
}

impl Db {
    /// Every table in this scope, by name.
    pub async fn tables(&self) -> Result<Vec<TableInfo>> {
        let info = async |name: String| match self.stored_table(&name).await {
            Err(Error::NotFound { .. }) => directory::unlist(self, &name).await.map(|()| None),
            table => table?.info().await.map(Some),
        };
        let tables =
            async { try_join_all(directory::names(self).await?.into_iter().map(info)).await };
        let tables = tables.instrument(tracing::debug_span!("tables")).await?;
        Ok(tables.into_iter().flatten().collect())
    }

    /// The table with this stored name in this scope, or [`Error::NotFound`]. A table exists while it has
    /// records, and for good once it has been migrated.
    pub async fn stored_table(&self, name: &str) -> Result<StoredTable> {
        let span = tracing::debug_span!("table", name, call = "stored_table");
        let table = Shards::find(self, name).instrument(span).await?;
        table.map(StoredTable).ok_or_else(|| Error::NotFound {
            model: "table".to_owned(),
            id: name.to_owned(),
        })
    }
}

impl StoredTable {
    /// Its counts and its indexes.
    pub async fn info(&self) -> Result<TableInfo> {
        let shards = &self.0;
        let registries = try_join_all(shards.each().map(|shard| Registry::read(shards, shard)));
        let both = async { tokio::try_join!(registries, count(shards)) };
        let (registries, counts) = shards.traced("info", both).await?;
        let mut indexes = BTreeMap::new();
        for (label, about) in registries.iter().flat_map(|registry| registry.indexes()) {
            let mut stored = registries.iter().filter(|registry| registry.exists());
            let ready = stored.all(|registry| registry.is_ready(&label));
            indexes.insert(
                (about.name.clone(), label),
                IndexInfo {
                    name: about.name,
                    unique: about.unique,
                    ready,
                },
            );
        }
        let indexes = indexes.into_values().collect();
        Ok(TableInfo {
            name: shards.name.clone(),
            shards: shards.keys.shards(),
            records: counts.living,
            expired: counts.expired,
            indexes,
        })
    }

    /// The record with this id, written exactly as in [`RecordInfo::id`].
    pub async fn get(&self, id: &str) -> Result<Option<RecordInfo>> {
        let shown = self.0.traced("get", show(&self.0, id)).await?;
        Ok(shown.map(|shown| RecordInfo {
            id: id.to_owned(),
            fields: shown.texts(),
            ttl_ms: shown.ttl_ms,
        }))
    }

    /// Up to `limit` records in the order of their ids, starting after the page that gave the cursor.
    pub async fn page(&self, after: impl Cursor, limit: usize) -> Result<Page<RecordInfo>> {
        self.page_of(whole(&PRIMARY), after.text(), limit).await
    }

    /// A page of the records that have a member in this range of an index.
    pub(super) async fn page_of(
        &self,
        range: Range,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Page<RecordInfo>> {
        check_page_size(limit, LARGEST_PAGE)?;
        let parse = |text: &str| {
            let member = URL_SAFE_NO_PAD
                .decode(text)
                .ok()
                .filter(|member| (&range.0..&range.1).contains(&member));
            member.ok_or_else(|| Error::Parse {
                expected: "cursor".to_owned(),
                text: text.chars().take(200).collect(),
            })
        };
        let after = after.map(parse).transpose()?;
        self.0
            .traced("page", self.page_after(range, after, limit))
            .await
    }

    async fn page_after(
        &self,
        mut rest: Range,
        mut after: Option<Vec<u8>>,
        limit: usize,
    ) -> Result<Page<RecordInfo>> {
        let (table, mut rows) = (&self.0, Vec::new());
        loop {
            let wanted = limit - rows.len();
            if let Some(after) = &after {
                rest.0 = rest.0.max(successor(after));
            }
            let shards = table
                .each()
                .map(|shard| Members::of(table, shard).first(&rest, wanted + 1));
            let mut members = try_join_all(shards).await?.concat();
            members.sort();
            let more = members.len() > wanted;
            members.truncate(wanted);
            let ids: Vec<String> = members.iter().map(|member| id_of(member)).collect();
            rows.extend(
                try_join_all(ids.iter().map(|id| self.get(id)))
                    .await?
                    .into_iter()
                    .flatten(),
            );
            after = members.pop().filter(|_| more);
            if after.is_none() || rows.len() == limit {
                return Ok(Page {
                    rows,
                    next: after.map(|member| URL_SAFE_NO_PAD.encode(member)),
                });
            }
            // Some had expired, and many more may have.
            sweep(table).await?;
        }
    }

    /// Reclaims the index entries of expired records, and gives the number of those records.
    pub async fn sweep(&self) -> Result<usize> {
        self.0.traced("sweep", sweep(&self.0)).await
    }
}
