//! Starts as letters in an outbox, and delivering them.
//!
//! A letter holds all that it takes to create its run, so a program that lacks the workflow's type can deliver it.
//! Creating the run leaves a receipt. Without it, a slow deliverer could create again a run that was since deleted.

use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, try_join_all};
use redis::Cmd;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::handle::Store;
use super::job::raw;
use super::keys::Keys;
use super::link;
use super::packed::damaged;
use super::scripts::{StartCall, StartOptions};
use crate::base::key::{spread, unescape_text};
use crate::common::outbox::{Letter, Outbox};
use crate::conn::Request;
use crate::workflow::define::{Definition, NewRun};
use crate::workflow::types::RunId;
use crate::{Db, Error, Result};

/// A letter is delivered only this soon after it was seen in its outbox.
const DELIVERED_WITHIN: Duration = Duration::from_secs(60);

/// How long a receipt is kept once its letter has left the outbox, beside the time that a start may be on its way.
const RECEIPT_KEPT: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
struct StoredStart {
    /// The scope's path.
    scope: String,
    graph: String,
    options: Vec<u8>,
    input: Box<RawValue>,
    links: String,
    /// The `start_once` or `debounce` key, which decides the run's partition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

pub(crate) fn write_letter(
    db: &Db,
    id: RunId,
    definition: &Definition,
    run: NewRun,
    options: &StartOptions,
) -> Result<Letter> {
    let start = StoredStart {
        scope: Keys::of(db.namespace()).path,
        graph: definition.json.clone(),
        options: options.pack(db, &definition.graph)?,
        input: raw(&run.input)?,
        links: link::write_all(&run.links),
        key: options.once.clone(),
    };
    Ok(Letter {
        id: id.to_string(),
        bytes: serde_json::to_vec(&start).map_err(Error::server)?,
    })
}

/// Creates the runs of letters that were in `outbox` at `seen_at`, in order, and then removes the letters.
pub(crate) fn deliver<'a>(
    db: &'a Db,
    outbox: &'a Outbox,
    letters: &'a [Letter],
    seen_at: Instant,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let mut receipts = Vec::new();
        for letter in letters {
            receipts.push(create_run(db, letter, seen_at).await?);
        }
        outbox.remove(db, letters).await?;
        let kept = RECEIPT_KEPT
            .as_secs()
            .saturating_add(db.settings().timeout.as_secs().min(1 << 30) * 4);
        let expire = |receipt| {
            db.redis()
                .send::<()>(Request::read(Cmd::expire(receipt, kept as i64)))
        };
        try_join_all(receipts.into_iter().map(expire))
            .await
            .map(drop)
    })
}

/// Gives the key of the run's receipt.
async fn create_run(db: &Db, letter: &Letter, seen_at: Instant) -> Result<String> {
    let stored: StoredStart = serde_json::from_slice(&letter.bytes).map_err(|_| damaged())?;
    let scope = stored
        .scope
        .split('/')
        .skip(1)
        .fold(db.root(), |db, name| db.scope(unescape_text(name)));
    let (store, mut id) = (Store::open(&scope).await?, letter.id.parse::<RunId>()?);
    if let Some(key) = &stored.key {
        id = id.in_partition(store.partition_of(spread(key)));
    }
    let (definition, partition) = (
        Definition::stored(stored.graph)?,
        store.partition_of_run(id),
    );
    let run = NewRun {
        input: stored.input.get().into(),
        links: link::read_all(stored.links.as_bytes()),
        limit_keys: Vec::new(),
    };
    if seen_at.elapsed() > DELIVERED_WITHIN {
        return Err(Error::Refused {
            reason: format!("run {id} may have been started by another program by now"),
        });
    }
    store
        .start(StartCall {
            definition: &definition,
            options: &stored.options,
            partition,
            ids: &[id],
            runs: &[run],
        })
        .await?;
    Ok(format!("{}:receipt:{id}", store.stem(partition)))
}
