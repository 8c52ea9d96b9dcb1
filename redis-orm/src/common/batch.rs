//! Letting writes that are made at the same moment share a script call.
//!
//! Starting a script costs the server as much as a write does. Nothing here waits for a reply or a
//! timer: a batch is sent as soon as the tasks that are ready to run have had their turn.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::{mpsc, oneshot};

use crate::base::error::Cause;
use crate::conn::{Redis, SharedCall};
use crate::{Error, Result};

/// With fewer writes than this under way, each goes by itself.
const CROWD: usize = 8;
/// The most writes of one batch. Several batches on their way keep both the server and the client busy.
const SIZE: usize = 32;

/// A write, and where its caller waits for the reply.
type Entry<W, R> = (W, oneshot::Sender<Result<R>>);

/// Gathers writes of type `W`, each of which gets a reply of type `R`.
#[derive(Debug)]
pub(crate) struct Batcher<W, R> {
    callers: AtomicUsize,
    open: Mutex<Vec<OpenBatch<W, R>>>,
}

/// A batch that has not been sent. Its writes share a runtime and a key, so that none of them waits
/// for a runtime or a server that is not its own.
#[derive(Debug)]
struct OpenBatch<W, R> {
    runtime: runtime::Id,
    key: String,
    entries: mpsc::Sender<Entry<W, R>>,
    call: SharedCall,
}

impl<W, R> Default for Batcher<W, R> {
    fn default() -> Self {
        Self {
            callers: AtomicUsize::new(0),
            open: Mutex::default(),
        }
    }
}

impl<W, R> Batcher<W, R> {
    /// Counts a caller for as long as its write is under way, whether or not it shares a call.
    pub(crate) fn enter(&self) -> Caller<'_, W, R> {
        Caller {
            others: self.callers.fetch_add(1, Relaxed),
            batcher: self,
        }
    }
}

/// A caller with a write under way.
pub(crate) struct Caller<'a, W, R> {
    batcher: &'a Batcher<W, R>,
    others: usize,
}

impl<W, R> Drop for Caller<'_, W, R> {
    fn drop(&mut self) {
        self.batcher.callers.fetch_sub(1, Relaxed);
    }
}

impl<W: Send + 'static, R: Send + 'static> Caller<'_, W, R> {
    /// Whether so many other writes are under way that sharing a call pays.
    pub(crate) fn is_in_crowd(&self) -> bool {
        self.others >= CROWD
    }

    /// Adds `write` to the open batch for `key`, which is a key in the slot that it goes to. If there
    /// is no such batch, it opens one that will be given to `send`, which gives a reply for each write.
    pub(crate) async fn share<F>(
        self,
        redis: &Redis,
        key: &str,
        write: W,
        send: impl FnOnce(Vec<W>) -> F + Send + 'static,
    ) -> Result<R>
    where
        F: Future<Output = Vec<Result<R>>> + Send + 'static,
    {
        redis.outwait_orphans(key.as_bytes()).await?;
        let (sender, reply) = oneshot::channel();
        let mut waiting = Waiting {
            redis,
            call: Some(self.join(redis, key, (write, sender), send)),
        };
        let reply = reply.await;
        waiting.call = None;
        reply.unwrap_or_else(|_| {
            Err(Error::Indeterminate {
                server: redis.to_string(),
                source: Cause::new("the runtime that was sending the write shut down"),
            })
        })
    }

    fn join<F>(
        &self,
        redis: &Redis,
        key: &str,
        mut entry: Entry<W, R>,
        send: impl FnOnce(Vec<W>) -> F + Send + 'static,
    ) -> SharedCall
    where
        F: Future<Output = Vec<Result<R>>> + Send + 'static,
    {
        let runtime = Handle::current().id();
        let is_ours = |batch: &OpenBatch<W, R>| batch.runtime == runtime && batch.key == key;
        let mut open = self.batcher.open.lock();
        if let Some(batch) = open.iter().find(|batch| is_ours(batch)) {
            match batch.entries.try_send(entry) {
                Ok(()) => return batch.call.clone(),
                Err(refused) => entry = refused.into_inner(),
            }
        }
        let (entries, others) = mpsc::channel(SIZE - 1);
        let call = redis.spawn_shared(key, gather_and_send(entry, others, send));
        open.retain(|batch| !is_ours(batch) && !batch.entries.is_closed());
        open.push(OpenBatch {
            runtime,
            key: key.to_owned(),
            entries,
            call: call.clone(),
        });
        call
    }
}

/// A caller that waits for a batch. If it is dropped first, the batch becomes an orphan.
struct Waiting<'a> {
    redis: &'a Redis,
    call: Option<SharedCall>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.call.take() {
            self.redis.orphan(call);
        }
    }
}

async fn gather_and_send<W, R, F: Future<Output = Vec<Result<R>>>>(
    first: Entry<W, R>,
    mut others: mpsc::Receiver<Entry<W, R>>,
    send: impl FnOnce(Vec<W>) -> F,
) {
    tokio::task::yield_now().await;
    others.close();
    let mut entries = vec![first];
    while others.recv_many(&mut entries, SIZE).await > 0 {}
    entries.retain(|(_, caller)| !caller.is_closed());
    let (writes, callers): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    for (caller, reply) in callers.into_iter().zip(send(writes).await) {
        _ = caller.send(reply);
    }
}
