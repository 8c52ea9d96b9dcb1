//! Waiting until replicas have the writes that a connection has made.
//!
//! `WAIT` blocks its connection, so it goes on a second one, and reads do not queue behind it. It covers
//! only that connection's own writes. So each round first writes a mark there: replicas apply writes in
//! order, and one that has the mark has all that the server did before it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;

use super::{Link, Status, indeterminate};
use crate::Result;
use crate::base::error::BoxError;
use crate::base::millis::millis;
use crate::conn::request::{Script, script};
use crate::conn::task::SharedAttempt;

script! {
    /// A write that leaves nothing, and that a full server takes too.
    pub(in crate::conn) static MARK = Script::frees("conn/link/mark.lua").in_any_order();
}

#[derive(Default)]
pub(super) struct Replicas {
    side: Mutex<Option<Arc<Link>>>,
    rounds_begun: AtomicU64,
    /// Gives the round's number with its outcome.
    round: SharedAttempt<(u64, Result<()>)>,
}

impl Link {
    /// Waits until enough replicas have every write that this connection has had a reply to, or else
    /// gives `Indeterminate`. `key` is a key that one of them wrote to.
    pub(in crate::conn) async fn wait_for_replicas(self: &Arc<Self>, key: &[u8]) -> Result<()> {
        // The round under way may have written its mark too early.
        let too_early = self.replicas.rounds_begun.load(SeqCst);
        loop {
            let (link, mark) = (self.clone(), [key, b"{}"].concat());
            let round = async move {
                let number = link.replicas.rounds_begun.fetch_add(1, SeqCst) + 1;
                let outcome = link.mark_and_wait(&mark).await;
                (
                    number,
                    outcome.map_err(|reason| indeterminate(&link.address, reason)),
                )
            };
            let (number, outcome) = self.replicas.round.join(|_| false, round).await;
            if number > too_early {
                return outcome;
            }
        }
    }

    async fn mark_and_wait(&self, mark: &[u8]) -> Result<(), BoxError> {
        let (side, wanted) = (self.side_link().await?, self.config.replicas);
        // The server gives up before this side would take it for silent.
        let patience = millis(self.config.timeout * 4 / 5);
        let mut round = redis::pipe();
        round.cmd("EVAL").arg((MARK.source(), 1, mark)).ignore();
        round.cmd("WAIT").arg((wanted, patience));
        let (reached,): (usize,) = side
            .ask(round.query_async(&mut side.connection.clone()))
            .await?;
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
        if side.run_id != self.run_id {
            self.status.close();
            return Err("the server was replaced before its replicas confirmed the write".into());
        }
        Ok(self.replicas.side.lock().insert(side).clone())
    }
}
