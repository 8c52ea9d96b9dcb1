//! Reading the stored graphs.

use std::sync::Arc;

use quick_cache::sync::Cache;

use super::handle::{Store, read_field};
use super::lane::LaneName;
use crate::conn::Request;
use crate::workflow::define::Definition;
use crate::{Error, Result};

/// About how many graphs a `Db` keeps in memory.
const KEPT: usize = 1024;

/// The graphs that have been read, by fingerprint. A fingerprint names the same graph in every scope.
struct KnownGraphs(Cache<String, Arc<Definition>>);

impl Default for KnownGraphs {
    fn default() -> Self {
        Self(Cache::new(KEPT))
    }
}

impl Store {
    /// The graph of a lane of `partition`. That of a lane of scopes is stored in each of them.
    pub(crate) async fn definition_of_lane(
        &self,
        partition: u8,
        lane: LaneName<'_>,
    ) -> Result<Arc<Definition>> {
        if !lane.kind.holds_scopes() {
            return self.definition(partition, lane.fingerprint).await;
        }
        let key = format!("{}:lane:{}", self.stem(partition), lane.join());
        let first: Vec<String> = self
            .redis()
            .send(Request::read(redis::Cmd::zrange(key, 0, 0)))
            .await?;
        let path = first.first().and_then(|entry| entry.split(':').next());
        self.nested(path.unwrap_or_default())
            .definition(partition, lane.fingerprint)
            .await
    }

    /// The graph with this fingerprint, which a run in `partition` has.
    pub(crate) async fn definition(
        &self,
        partition: u8,
        fingerprint: &str,
    ) -> Result<Arc<Definition>> {
        let known = self.db().state::<KnownGraphs>();
        if let Some(definition) = known.0.get(fingerprint) {
            return Ok(definition);
        }
        let field = format!("graph:{fingerprint}");
        let json = read_field(self.redis(), &self.stem(partition), &field).await?;
        let json = json.ok_or_else(|| Error::not_found("graph", fingerprint))?;
        let definition = Definition::stored(json)?;
        known.0.insert(fingerprint.to_owned(), definition.clone());
        Ok(definition)
    }

    /// Every graph that a partition stores, but for any that is damaged.
    pub(crate) async fn definitions(&self, partition: u8) -> Result<Vec<Arc<Definition>>> {
        let (mut definitions, mut cursor) = (Vec::new(), 0);
        loop {
            let mut scan = redis::cmd("HSCAN");
            scan.arg((
                self.stem(partition),
                cursor,
                "MATCH",
                "graph:*",
                "COUNT",
                100,
            ));
            let (next, page): (u64, Vec<(String, String)>) =
                self.redis().send(Request::read(scan)).await?;
            definitions.extend(
                page.into_iter()
                    .flat_map(|(_, json)| Definition::stored(json)),
            );
            cursor = next;
            if cursor == 0 {
                return Ok(definitions);
            }
        }
    }

    /// The graph that was last registered under this name.
    pub(crate) async fn latest(&self, name: &str) -> Result<Arc<Definition>> {
        let field = format!("workflow:{name}");
        let json = read_field(self.redis(), self.catalogue(), &field).await?;
        Definition::stored(json.ok_or_else(|| Error::not_found("workflow", name))?)
    }

    /// The names of the stored workflows, sorted.
    pub(crate) async fn names(&self) -> Result<Vec<String>> {
        let request = Request::read(redis::cmd("HKEYS").arg(self.catalogue()).take());
        let fields: Vec<String> = self.redis().send(request).await?;
        let names = fields
            .iter()
            .filter_map(|field| field.strip_prefix("workflow:"));
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort();
        Ok(names)
    }
}
