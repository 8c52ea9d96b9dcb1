//! Keeping a write from landing after a later one when it travels in a call that its caller has left.
//!
//! A caller that drops its own write stops it from being sent. A call that several callers share goes
//! on for the sake of the others, and may yet be sent, or sent again. Such a call is an *orphan*, and
//! later writes to its slot wait until it has ended.

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, WeakShared, join_all};
use parking_lot::Mutex;

use super::Redis;
use crate::Result;
use crate::conn::link::unavailable;

tokio::task_local! {
    /// Set inside a shared call. Its callers waited for orphans before they joined it, and it may be one itself.
    static IN_SHARED_CALL: ();
}

/// A task that sends the writes of several callers to one slot.
#[derive(Debug, Clone)]
pub(crate) struct SharedCall {
    slot: u16,
    /// Weak, so that it goes when it ends or its runtime does.
    task: WeakShared<BoxFuture<'static, ()>>,
}

#[derive(Default)]
pub(super) struct Orphans(Mutex<Vec<SharedCall>>);

impl Redis {
    /// Spawns `call`, which writes to the slot of `key`. Each caller must
    /// [outwait orphans](Self::outwait_orphans) before it joins, and [say so](Self::orphan) if it leaves early.
    pub(crate) fn spawn_shared(
        &self,
        key: &str,
        call: impl Future<Output = ()> + Send + 'static,
    ) -> SharedCall {
        let task = IN_SHARED_CALL.scope((), call).boxed().shared();
        let shared = SharedCall {
            slot: self.0.topology.slot(key.as_bytes()),
            task: task.downgrade().expect("it has not been polled"),
        };
        tokio::spawn(task);
        shared
    }

    /// Takes note that a caller has left `call` without its reply.
    pub(crate) fn orphan(&self, call: SharedCall) {
        self.0.orphans.0.lock().push(call);
    }

    /// Waits for the orphans that write to the slot of `key`. It drives them too, since their own
    /// runtime may stand idle.
    pub(crate) async fn outwait_orphans(&self, key: &[u8]) -> Result<()> {
        let tasks: Vec<_> = {
            let mut orphans = self.0.orphans.0.lock();
            if orphans.is_empty() || IN_SHARED_CALL.try_get().is_ok() {
                return Ok(());
            }
            let running =
                |call: &SharedCall| call.task.upgrade().filter(|task| task.peek().is_none());
            orphans.retain(|call| running(call).is_some());
            let slot = self.0.topology.slot(key);
            orphans
                .iter()
                .filter(|call| call.slot == slot)
                .filter_map(running)
                .collect()
        };
        let ended = Box::pin(tokio::time::timeout(self.0.config.timeout, join_all(tasks)));
        ended.await.map(drop).map_err(|_| {
            let reason = "an earlier write, whose caller gave up, is still on its way";
            unavailable(&self.to_string(), reason)
        })
    }
}
