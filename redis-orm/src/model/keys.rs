//! Where a table's keys are, and what every program that shares them must agree on.

use redis::{FromRedisValue, Value};
use tracing::instrument::{Instrument, Instrumented};

use super::schema::FORMAT;
use crate::base::key::{escape, glob};
use crate::conn::{Request, Script, ScriptCall, parse};
use crate::value::SEPARATOR;
use crate::{Db, Error, Result};

/// Ends the key of a shard's registry. Scripts find the shard's other keys from it.
pub(super) const SCHEMA: &str = "schema";

/// A script on one shard, which checks the layout before it runs `$file`s.
macro_rules! shard_script {
    ($access:ident, $($file:literal),+) => {
        $crate::conn::Script::new(
            $crate::conn::Access::$access,
            concat!(
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/model/lua/lib/table.lua")),
                include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/model/lua/lib/shard.lua")),
                $(include_str!($file)),+
            ),
        )
        .deriving_keys()
    };
}
pub(super) use shard_script;

/// A table's keys and its layout, with no knowledge of its fields.
#[derive(Debug, Clone)]
pub(super) struct Keys {
    pub(super) db: Db,
    pub(super) name: String,
    /// The format, the number of shards and the kind of id.
    pub(super) layout: String,
    /// What the keys of each shard start with.
    stems: Vec<String>,
}

impl Keys {
    /// The first shard is where a table with no shards would be, so every program meets its registry.
    pub(super) fn new(db: &Db, name: &str, layout: &str, shards: usize) -> Self {
        let tag = ["m:", &escape(name)].concat();
        let stem = |shard| match shard {
            0 => db.namespace().colocated(&tag) + ":",
            _ => db.namespace().tagged(&format!("{tag}:{shard}")) + ":",
        };
        let stems = (0..shards).map(stem).collect();
        Self {
            db: db.clone(),
            name: name.to_owned(),
            layout: layout.to_owned(),
            stems,
        }
    }

    pub(super) fn traced<F: Future>(&self, call: &'static str, future: F) -> Instrumented<F> {
        future.instrument(tracing::debug_span!("table", name = self.name, call))
    }

    pub(super) fn shards(&self) -> usize {
        self.stems.len()
    }

    pub(super) fn shard_of(&self, id: &str) -> usize {
        if self.shards() == 1 {
            return 0;
        }
        let [a, b, c, d, ..] = sha1_smol::Sha1::from(id).digest().bytes();
        u32::from_be_bytes([a, b, c, d]) as usize % self.shards()
    }

    pub(super) fn key(&self, shard: usize, name: &str) -> String {
        [&self.stems[shard], name].concat()
    }

    pub(super) fn record(&self, id: &str) -> String {
        [&self.stems[self.shard_of(id)], "r:", id].concat()
    }

    /// `SCAN` patterns for the records of the first shard, and of any others.
    pub(super) fn record_patterns(&self) -> impl Iterator<Item = String> + use<> {
        let others = self
            .stems
            .get(1)
            .map(|stem| glob(stem.trim_end_matches("1}:")) + "*}:r:*");
        [glob(&self.key(0, "r:")) + "*"].into_iter().chain(others)
    }

    /// The id in a record's key.
    pub(super) fn id_in<'k>(&self, key: &'k str) -> Option<&'k str> {
        let id = self
            .stems
            .iter()
            .find_map(|stem| key.strip_prefix(stem)?.strip_prefix("r:"))?;
        Some(id).filter(|id| self.record(id) == key)
    }

    /// The part of a shard's keys that decides their cluster slot.
    pub(super) fn tag(&self, shard: usize) -> &str {
        self.stems[shard].split('}').next().unwrap_or_default()
    }

    /// Starts a call to a [`shard_script`].
    pub(super) fn script(&self, script: &'static Script, shard: usize) -> ScriptCall<'_> {
        let keys = [self.key(shard, SCHEMA)];
        self.db.redis().script(script, keys).arg(&self.layout)
    }

    /// Runs a script that gives a list, or else the stored layout that it could not work with.
    pub(super) async fn run<T: FromRedisValue>(&self, call: ScriptCall<'_>) -> Result<T> {
        match call.run().await? {
            Value::BulkString(stored) => Err(self.mismatch(&String::from_utf8_lossy(&stored))),
            reply => parse(reply),
        }
    }

    pub(super) fn read_layout(&self) -> Request {
        Request::read(
            redis::cmd("HGET")
                .arg(self.key(0, SCHEMA))
                .arg("layout")
                .take(),
        )
    }

    pub(super) fn mismatch(&self, stored: &str) -> Error {
        let name = self.name.clone();
        let (Some((shards, id)), Some((our_shards, our_id))) =
            (parse_layout(stored), parse_layout(&self.layout))
        else {
            let found = stored.split(' ').next().unwrap_or_default().to_owned();
            return Error::Format {
                name: format!("the table {name}"),
                found,
            };
        };
        let difference = if shards == our_shards {
            format!("the table's ids are of kind `{id}`, and this program's of kind `{our_id}`")
        } else {
            format!(
                "the table is stored with `shards = {shards}`, and this program declares `shards = {our_shards}`"
            )
        };
        let reason = format!(
            "{difference}; declare the same, or copy the records to a table with another `name`"
        );
        Error::Mismatch { name, reason }
    }
}

/// The number of shards and the kind of id, if the format is this release's.
pub(super) fn parse_layout(layout: &str) -> Option<(usize, &str)> {
    let (shards, id) = layout
        .strip_prefix(FORMAT)?
        .strip_prefix(' ')?
        .split_once(' ')?;
    Some((
        shards
            .parse()
            .ok()
            .filter(|shards| (1..=1024).contains(shards))?,
        id,
    ))
}

/// The ids that these index members end in, each once.
pub(super) fn ids_of(members: &[Vec<u8>]) -> Vec<String> {
    let mut ids: Vec<String> = members.iter().map(|member| id_of(member)).collect();
    ids.sort();
    ids.dedup();
    ids
}

/// The id that an index member ends in.
pub(super) fn id_of(member: &[u8]) -> String {
    let id = member
        .rsplit(|&byte| byte == SEPARATOR)
        .next()
        .unwrap_or_default();
    String::from_utf8_lossy(id).into_owned()
}
