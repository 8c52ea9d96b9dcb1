//! What all handles of one table share, so that their concurrent writes can share script calls.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use tracing::instrument::Instrumented;

use super::bulk::apply_each;
use super::cascade::finish_delete;
use super::op::{Kind, Op};
use super::retry::RecordLocks;
use super::send::{self, Outcome};
use crate::Db;
use crate::common::batch::Batcher;
use crate::model::schema::model::Model;
use crate::model::store::engine::Engine;

/// The state of one model's table in one scope of a `Db`.
pub(crate) struct Shared {
    pub(crate) engine: Engine,
    /// There is one for a `Db` with all its clones and scopes, so it also tells connections apart.
    pub(crate) locks: Arc<RecordLocks>,
    batcher: Batcher<Op, Vec<String>>,
    typed: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Shared {
    pub(crate) fn of<M: Model>(db: &Db) -> Arc<Self> {
        db.handle_state::<M, _>("", || Self {
            engine: Engine::new::<M>(db, M::__schema()),
            locks: db.state(),
            batcher: Batcher::default(),
            typed: OnceLock::new(),
        })
    }

    /// The one piece of its state that depends on the model's type.
    pub(crate) fn typed<T: Default + Send + Sync + 'static>(&self) -> &T {
        let state = self.typed.get_or_init(|| Box::new(T::default()));
        state.downcast_ref().expect("a table has one model")
    }

    /// Runs `future` in the span of a call on this table.
    pub(crate) fn traced<F: Future>(&self, call: &'static str, future: F) -> Instrumented<F> {
        self.engine.shards.traced(call, future)
    }

    /// Applies one op. It succeeds or fails by itself, whichever others it is sent with.
    pub(crate) async fn submit(self: &Arc<Self>, op: Op) -> Outcome {
        let delete = (op.kind == Kind::Delete).then(|| op.clone());
        match (self.send(op).await, delete) {
            (outcome @ Err(_), Some(op)) => {
                Box::pin(finish_delete(&self.engine, &op, outcome)).await
            }
            (outcome, _) => outcome,
        }
    }

    async fn send(self: &Arc<Self>, op: Op) -> Outcome {
        let caller = self.batcher.enter();
        // A replace removes records that the other ops of a batch may have been checked against.
        if !caller.is_in_crowd() || op.kind == Kind::Replace {
            // This future is large. Boxing it keeps those of the many callers that wait for a batch small.
            return Box::pin(send::apply(&self.engine, &op)).await;
        }
        let (shared, shards) = (self.clone(), &self.engine.shards);
        let key = shards.keys.key(shards.keys.shard_of(&op.id), "");
        let send = move |ops| async move { apply_each(&shared.engine, ops).await };
        caller.share(shards.redis()?, &key, op, send).await
    }
}
