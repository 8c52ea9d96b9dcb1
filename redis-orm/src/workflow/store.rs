//! The keys and scripts of one namespace's runs.
//!
//! The catalogue says how many partitions there are and which workflows exist. Each partition has
//! its own hash tag, and holds some runs with their queues, indexes and graphs.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use redis::{FromRedisValue, ServerError};

use super::RunId;
use super::graph::Definition;
use crate::conn::{Lifetime, Redis, Request, Script, ScriptCall};
use crate::{Db, Error, Result};

const FORMAT: &str = "1";
const DEFAULT_PARTITIONS: u8 = 16;

/// The most entries in each of [`Known`]'s maps.
const REMEMBERED: usize = 4096;

/// Declares scripts, each as its shared files and then its own.
macro_rules! scripts {
    ($($name:ident: $access:ident, [$($library:literal),*], $file:literal $(, $option:ident)?;)*) => {$(
        pub(in crate::workflow) static $name: Script = Script::new(
            crate::conn::Access::$access,
            concat!(
                include_str!("lua/lib/partition.lua"),
                $(include_str!(concat!("lua/lib/", $library, ".lua")),)*
                include_str!(concat!("lua/", $file, ".lua")),
            ),
        )
        .deriving_keys()$(.$option())?;
    )*};
}

scripts! {
    REGISTER: Tidies, [], "register";
    START: Writes, ["tolerant", "run", "find", "plan", "lanes", "entry"], "start";
    RESUME: Writes, ["tolerant", "run", "find", "plan", "task", "lanes", "heads", "entry", "flow", "purge"], "resume";
    CONTROL: Frees, ["tolerant", "run", "find", "plan", "task", "lanes", "heads", "entry", "flow", "purge"], "control";
    TURN: Frees, ["tolerant", "run", "plan", "task", "lanes", "heads", "entry", "flow", "settle"], "turn", in_any_order;
    SWEEP: Tidies, ["tolerant", "run", "find", "plan", "task", "lanes", "heads", "entry", "flow", "settle", "purge"], "sweep";
    RENEW: Tidies, ["tolerant", "run", "plan", "task", "lanes", "heads"], "renew";
    PROGRESS: Frees, ["tolerant", "run", "plan", "task", "sprawl"], "progress", in_any_order;
    STOCK: Writes, ["tolerant", "run", "plan", "task", "sprawl"], "stock", in_any_order;
    WATCH: Tidies, ["run", "find", "snapshot"], "watch";
    PRESENCE: Tidies, ["tolerant"], "presence";
    CLEAR_MARK: Tidies, ["tolerant"], "clear_mark";
    CLEAR_PARTITION: Frees, ["tolerant", "run", "find", "plan", "task", "lanes", "heads", "entry", "purge"], "clear_partition";
    CLEAR_CATALOGUE: Frees, [], "clear_catalogue";
    FIELDS: Reads, ["run", "snapshot"], "fields";
    ITEMS: Reads, ["run", "find", "plan", "task"], "items";
    LIST: Reads, [], "list";
    DEPTHS: Reads, ["lanes"], "depths";
    WORKERS: Reads, [], "workers";
}

/// What a process has read and need not read again.
#[derive(Default)]
struct Known {
    /// By the catalogue's key. Every script checks the count, so a stale one does no harm.
    partitions: Mutex<HashMap<String, u8>>,
    /// By fingerprint.
    definitions: Mutex<HashMap<String, Arc<Definition>>>,
}

fn remember<T>(map: &Mutex<HashMap<String, T>>, key: &str, value: T) {
    let mut map = map.lock();
    if map.len() >= REMEMBERED {
        map.clear();
    }
    map.insert(key.to_owned(), value);
}

#[derive(Clone)]
pub(super) struct Store(Arc<Parts>);

struct Parts {
    db: Db,
    redis: Redis,
    known: Arc<Known>,
    catalogue: String,
    partitions: u8,
    layout: String,
}

impl Store {
    pub(super) async fn open(db: &Db) -> Result<Self> {
        let (known, catalogue) = (db.state::<Known>(), db.namespace().tagged("w"));
        let remembered = known.partitions.lock().get(&catalogue).copied();
        let asked = db.settings().run_partitions;
        let partitions = match remembered {
            Some(partitions) => partitions,
            None => match read_field(db.redis(), &catalogue, "layout").await? {
                Some(layout) => {
                    let partitions = agree(&layout, asked)?;
                    remember(&known.partitions, &catalogue, partitions);
                    partitions
                }
                None => asked.unwrap_or(DEFAULT_PARTITIONS),
            },
        };
        Ok(Self(Arc::new(Parts {
            db: db.clone(),
            redis: db.redis().clone(),
            known,
            catalogue,
            partitions,
            layout: format!("{FORMAT}/{partitions}"),
        })))
    }

    /// The same store over connections of its own, for another runtime.
    pub(super) fn independent(&self) -> Self {
        Self(Arc::new(Parts {
            db: self.0.db.clone(),
            redis: self.0.redis.independent(),
            known: self.0.known.clone(),
            catalogue: self.0.catalogue.clone(),
            partitions: self.0.partitions,
            layout: self.0.layout.clone(),
        }))
    }

    pub(super) fn db(&self) -> &Db {
        &self.0.db
    }

    pub(super) fn redis(&self) -> &Redis {
        &self.0.redis
    }

    pub(super) fn partitions(&self) -> RangeInclusive<u8> {
        0..=self.0.partitions - 1
    }

    /// The partition that a number falls in.
    pub(super) fn partition_of(&self, number: u64) -> u8 {
        (number % u64::from(self.0.partitions)) as u8
    }

    fn stem(&self, partition: u8) -> String {
        let open = &self.0.catalogue[..self.0.catalogue.len() - 1];
        [open, ":", itoa::Buffer::new().format(partition), "}"].concat()
    }

    /// Where scripts tell workers of new work.
    pub(super) fn wake_channel(&self) -> String {
        format!("{}:wake", self.0.catalogue)
    }

    /// Where scripts give the id of each watched run that ends.
    pub(super) fn end_channel(&self) -> String {
        format!("{}:ended", self.0.catalogue)
    }

    pub(super) fn on_catalogue(&self, script: &'static Script) -> ScriptCall<'_> {
        let call = self.0.redis.script(script, [&self.0.catalogue]);
        call.arg(&self.0.layout)
    }

    pub(super) fn on_partition(&self, script: &'static Script, partition: u8) -> ScriptCall<'_> {
        let call = self.0.redis.script(script, [self.stem(partition)]);
        call.arg(&self.0.layout)
    }

    pub(super) fn on_run(&self, script: &'static Script, id: RunId) -> ScriptCall<'_> {
        self.on_partition(script, id.partition())
            .arg(id.text(&mut [0; RunId::LEN]))
    }

    pub(super) async fn read<T: FromRedisValue>(&self, call: ScriptCall<'_>) -> Result<T> {
        call.run().await.map_err(|error| self.explain(error))
    }

    /// Runs a script that stores something.
    pub(super) async fn write<T: FromRedisValue>(&self, call: ScriptCall<'_>) -> Result<T> {
        self.read(call.durable(Lifetime::Unlimited)).await
    }

    fn explain(&self, error: Error) -> Error {
        let Some(layout) = refusal(&error, "LAYOUT") else {
            return error;
        };
        self.0.known.partitions.lock().remove(&self.0.catalogue);
        agree(layout, Some(self.0.partitions))
            .err()
            .unwrap_or(error)
    }

    /// Stores a graph in the catalogue and in every partition.
    ///
    /// The catalogue comes first, since it settles the number of partitions. It is written again at
    /// the end, in case a `clear` removed it in between.
    pub(super) async fn register(&self, definition: &Definition) -> Result<()> {
        let Definition {
            json, fingerprint, ..
        } = definition;
        let entry = (format!("workflow:{}", definition.graph.name), json);
        let catalogue = || self.write::<()>(self.on_catalogue(&REGISTER).arg(&entry));
        catalogue().await?;
        remember(
            &self.0.known.partitions,
            &self.0.catalogue,
            self.0.partitions,
        );
        let graph = (format!("graph:{fingerprint}"), json);
        let plan = definition.plan();
        let partitions = self.partitions().map(|partition| {
            let call = self.on_partition(&REGISTER, partition);
            self.write::<()>(call.arg(&graph).arg(&plan))
        });
        try_join_all(partitions).await?;
        catalogue().await
    }

    /// The graph with this fingerprint, which a run in `partition` has.
    pub(super) async fn definition(
        &self,
        partition: u8,
        fingerprint: &str,
    ) -> Result<Arc<Definition>> {
        let known = &self.0.known.definitions;
        if let Some(definition) = known.lock().get(fingerprint) {
            return Ok(definition.clone());
        }
        let field = format!("graph:{fingerprint}");
        let json = read_field(&self.0.redis, &self.stem(partition), &field).await?;
        let json = json.ok_or_else(|| not_found("graph", fingerprint))?;
        let definition = Definition::stored(json)?;
        remember(known, fingerprint, definition.clone());
        Ok(definition)
    }

    /// Every graph that has been registered, but for any that is damaged.
    pub(super) async fn definitions(&self) -> Result<Vec<Arc<Definition>>> {
        let (mut definitions, mut cursor) = (Vec::new(), 0);
        loop {
            // Every graph is registered in every partition.
            let mut scan = redis::cmd("HSCAN");
            scan.arg((self.stem(0), cursor, "MATCH", "graph:*", "COUNT", 100));
            let (next, page): (u64, Vec<(String, String)>) =
                self.0.redis.send(Request::read(scan)).await?;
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
    pub(super) async fn latest(&self, name: &str) -> Result<Arc<Definition>> {
        let field = format!("workflow:{name}");
        let json = read_field(&self.0.redis, &self.0.catalogue, &field).await?;
        Definition::stored(json.ok_or_else(|| not_found("workflow", name))?)
    }

    /// The names of the stored workflows, sorted.
    pub(super) async fn names(&self) -> Result<Vec<String>> {
        let request = Request::read(redis::cmd("HKEYS").arg(&self.0.catalogue).take());
        let fields: Vec<String> = self.0.redis.send(request).await?;
        let names = fields
            .iter()
            .filter_map(|field| field.strip_prefix("workflow:"));
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort();
        Ok(names)
    }
}

async fn read_field(redis: &Redis, key: &str, field: &str) -> Result<Option<String>> {
    let command = redis::cmd("HGET").arg(key).arg(field).take();
    redis.send(Request::read(command)).await
}

/// The number of partitions in a stored layout, if this program can use it.
fn agree(layout: &str, asked: Option<u8>) -> Result<u8> {
    let (format, partitions) = layout.split_once('/').unwrap_or((layout, ""));
    let stored = partitions.parse().ok();
    match (
        stored.filter(|&stored| format == FORMAT && stored > 0),
        asked,
    ) {
        (None, _) => Err(Error::Format {
            name: "the workflow catalogue".to_owned(),
            found: format.to_owned(),
        }),
        (Some(stored), Some(asked)) if stored != asked => Err(Error::Mismatch {
            name: "workflows".to_owned(),
            reason: format!(
                "runs are stored in {stored} partitions, and this `Db` uses {asked}; \
                 set `run_partitions({stored})`, or leave it out"
            ),
        }),
        (Some(stored), _) => Ok(stored),
    }
}

/// The details of a script's own error with this code.
pub(super) fn refusal<'a>(error: &'a Error, code: &str) -> Option<&'a str> {
    let Error::Server { source } = error else {
        return None;
    };
    let answer = source.downcast_ref::<ServerError>()?;
    (answer.code() == code).then(|| answer.details().unwrap_or_default())
}

pub(super) fn not_found(kind: &str, id: impl ToString) -> Error {
    Error::NotFound {
        model: kind.to_owned(),
        id: id.to_string(),
    }
}

/// Turns `NotFound` into `None`, for what may have been removed since it was listed.
pub(super) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}
