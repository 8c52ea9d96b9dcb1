//! Waiting until replicas have the writes that a connection has made.
//!
//! `WAIT` blocks its connection, so it goes on a second one, and reads do not queue behind it. It covers
//! only that connection's own writes. So each round first writes a mark there: replicas apply writes in
//! order, and one that has the mark has all that the server did before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;
use redis::{FromRedisValue, ServerError, Value};

use super::{Link, Status, indeterminate};
use crate::Result;
use crate::base::error::BoxError;
use crate::base::millis::millis;
use crate::conn::request::{Script, script};
use crate::conn::task::SharedAttempt;

script! {
    /// A write that leaves nothing, and that a full server takes too.
    pub(in crate::conn) static MARK = Script::frees("conn/link/replicas.lua").in_any_order();
}

#[derive(Default)]
pub(super) struct Replicas {
    side: Mutex<Option<Arc<Link>>>,
    rounds_begun: AtomicU64,
    round: SharedAttempt<Round>,
}

/// What came of one mark and one `WAIT`.
#[derive(Clone)]
struct Round {
    number: u64,
    outcome: Result<()>,
    /// The mark's key, if the round failed only because that key's slot is moving.
    moved: Option<Vec<u8>>,
}

impl Link {
    /// Waits until enough replicas have every write that this connection has had a reply to, or else
    /// gives `Indeterminate`. `key` is a key that one of them wrote to.
    pub(in crate::conn) async fn wait_for_replicas(self: &Arc<Self>, key: &[u8]) -> Result<()> {
        // A round that is already under way may have written its mark before the caller's write was applied.
        let (too_early, mark) = (
            self.replicas.rounds_begun.load(SeqCst),
            [key, b"{}"].concat(),
        );
        loop {
            let round = self.clone().round(mark.clone());
            let round = self.replicas.round.join(|_| false, round).await;
            if round.number > too_early && round.moved.is_none_or(|moved| moved == mark) {
                return round.outcome;
            }
        }
    }

    async fn round(self: Arc<Self>, mark: Vec<u8>) -> Round {
        let number = self.replicas.rounds_begun.fetch_add(1, SeqCst) + 1;
        let outcome = self.mark_and_wait(&mark).await;
        let refusal = outcome
            .as_ref()
            .err()
            .and_then(|error| error.downcast_ref::<ServerError>());
        Round {
            number,
            moved: refusal
                .filter(|refusal| matches!(refusal.code(), "MOVED" | "ASK"))
                .map(|_| mark),
            outcome: outcome.map_err(|reason| indeterminate(&self.address, reason)),
        }
    }

    async fn mark_and_wait(&self, mark: &[u8]) -> Result<(), BoxError> {
        let (side, wanted) = (self.side_link().await?, self.config.replicas);
        // A caller waits for two rounds at most, and so for no longer than the time-out.
        let patience = millis(self.config.timeout / 2);
        let mut round = redis::pipe();
        round.cmd("EVAL").arg((MARK.source(), 1, mark));
        round.cmd("WAIT").arg((wanted, patience));
        let mut reached = 0;
        for reply in side
            .ask(side.connection.clone().send_packed_commands(&round, 0, 2))
            .await?
        {
            reached = match reply {
                Value::ServerError(refusal) => return Err(refusal.into()),
                count => usize::from_redis_value(count)?,
            };
        }
        if reached < wanted {
            return Err(format!(
                "it is applied, but only {reached} of {wanted} replicas are known to have it"
            )
            .into());
        }
        Ok(())
    }

    async fn side_link(&self) -> Result<Arc<Link>, BoxError> {
        if let Some(side) = self
            .replicas
            .side
            .lock()
            .clone()
            .filter(|side| side.is_open())
        {
            return Ok(side);
        }
        let side = Link::open(
            self.server.clone(),
            &self.config,
            Status::new(None),
            Arc::default(),
        )
        .await?;
        // A server that does not name its process is taken for the same if this connection still works.
        if side.run_id != self.run_id || !self.ping().await {
            self.status.close();
            return Err("the server was replaced before its replicas confirmed the write".into());
        }
        Ok(self.replicas.side.lock().insert(side).clone())
    }
}
