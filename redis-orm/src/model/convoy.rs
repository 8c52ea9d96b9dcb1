//! Letting writes that are made at the same moment share a script call.
//!
//! Starting a script costs the server as much as a write does. Nothing here waits for a reply or a
//! timer: a convoy leaves as soon as the tasks that are ready to run have had their turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::{mpsc, oneshot};

use super::engine::Engine;
use super::op::{Kind, Op};
use super::write::{Mode, Outcome};
use crate::Error;
use crate::base::error::Cause;

/// With fewer writes than this under way, each goes by itself.
const CROWD: usize = 8;
/// The most writes of one convoy. Several on their way keep both the server and the client busy.
const SIZE: usize = 32;

type Rider = (Op, oneshot::Sender<Outcome>);

/// What the riders of a convoy share, so that none waits for a runtime or a server that is not its own.
type Route = (runtime::Id, usize);

#[derive(Debug, Default)]
pub(super) struct Convoys {
    under_way: AtomicUsize,
    boarding: Mutex<Vec<(Route, mpsc::Sender<Rider>)>>,
}

struct UnderWay<'a>(&'a AtomicUsize);

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Engine {
    /// Applies one op. It succeeds or fails by itself, whichever others it is sent with.
    pub(super) async fn submit(self: &Arc<Self>, op: Op) -> Outcome {
        let others = self.convoys.under_way.fetch_add(1, Relaxed);
        let _counted = UnderWay(&self.convoys.under_way);
        // A replace removes records that its companions may have been checked against.
        if others < CROWD || op.kind == Kind::Replace {
            return self.write(Mode::Each, &op).await;
        }
        let (reply, outcome) = oneshot::channel();
        self.board((op, reply));
        outcome.await.unwrap_or_else(|_| {
            let source = Cause::new("the runtime that was sending the write shut down");
            Err(Error::Indeterminate {
                server: format!("{:?}", self.keys.db.redis()),
                source,
            })
        })
    }

    fn board(self: &Arc<Self>, mut rider: Rider) {
        let route = (Handle::current().id(), self.keys.shard_of(&rider.0.id));
        let mut boarding = self.convoys.boarding.lock();
        if let Some((_, convoy)) = boarding.iter().find(|(known, _)| *known == route) {
            match convoy.try_send(rider) {
                Ok(()) => return,
                Err(refused) => rider = refused.into_inner(),
            }
        }
        let (convoy, others) = mpsc::channel(SIZE - 1);
        boarding.retain(|(known, convoy)| *known != route && !convoy.is_closed());
        boarding.push((route, convoy));
        drop(boarding);
        tokio::spawn(self.clone().depart(rider, others));
    }

    async fn depart(self: Arc<Self>, first: Rider, mut others: mpsc::Receiver<Rider>) {
        tokio::task::yield_now().await;
        others.close();
        let mut riders = vec![first];
        while others.recv_many(&mut riders, SIZE).await > 0 {}
        let (ops, replies): (Vec<_>, Vec<_>) = riders
            .into_iter()
            .filter(|(_, reply)| !reply.is_closed())
            .unzip();
        for (reply, outcome) in replies.into_iter().zip(self.write_each(ops).await) {
            let _ = reply.send(outcome);
        }
    }
}
