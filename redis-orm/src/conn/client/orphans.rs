//! Keeping a write from landing after a later one when it travels in a call that its caller has left.
//!
//! A caller that drops its own write stops it from being sent. A call that several callers share goes
//! on for the sake of the others, and may yet be sent, or sent again. Such a call is an *orphan*, and
//! later writes to its slot wait until it has ended.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared, WeakShared};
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
pub(crate) struct SharedCall(Arc<Call>);

#[derive(Debug)]
struct Call {
    slot: u16,
    /// Weak, so that it goes when it ends or its runtime does.
    task: WeakShared<BoxFuture<'static, ()>>,
    is_orphan: AtomicBool,
}

#[derive(Default)]
pub(super) struct Orphans(Mutex<List>);

#[derive(Default)]
struct List {
    /// Each with its number, oldest first.
    calls: Vec<(u64, Arc<Call>)>,
    next_number: u64,
}

impl List {
    /// The newest orphan that writes to `slot`, has a number below `end` and is still running.
    /// Those on the way that have ended are removed.
    fn newest(&mut self, slot: u16, end: u64) -> Option<Shared<BoxFuture<'static, ()>>> {
        for at in (0..self.calls.partition_point(|(number, _)| *number < end)).rev() {
            let call = &self.calls[at].1;
            match call.task.upgrade().filter(|task| task.peek().is_none()) {
                Some(task) if call.slot == slot => return Some(task),
                Some(_) => {}
                None => drop(self.calls.remove(at)),
            }
        }
        None
    }
}

impl Redis {
    /// Spawns `call`, which writes to the slot of `key`. Each caller must
    /// [outwait orphans](Self::outwait_orphans) before it joins, and [say so](Self::orphan) if it leaves early.
    pub(crate) fn spawn_shared(
        &self,
        key: &str,
        call: impl Future<Output = ()> + Send + 'static,
    ) -> SharedCall {
        // A caller that drives it must not panic if the call does, as its timers do once their runtime has ended.
        let call = AssertUnwindSafe(IN_SHARED_CALL.scope((), call)).catch_unwind();
        let task = call.map(drop).boxed().shared();
        let shared = SharedCall(Arc::new(Call {
            slot: self.0.topology.slot(key.as_bytes()),
            task: task.downgrade().expect("it has not been polled"),
            is_orphan: AtomicBool::new(false),
        }));
        tokio::spawn(task);
        shared
    }

    /// Takes note that a caller has left `call` without its reply.
    pub(crate) fn orphan(&self, SharedCall(call): SharedCall) {
        let list = &mut *self.0.orphans.0.lock();
        if !call.is_orphan.swap(true, Relaxed) {
            list.calls.push((list.next_number, call));
            list.next_number += 1;
        }
    }

    /// Waits for the orphans that now write to the slot of `key`. It drives them too, since their own
    /// runtime may stand idle.
    pub(crate) async fn outwait_orphans(&self, key: &[u8]) -> Result<()> {
        let end = {
            let list = self.0.orphans.0.lock();
            if list.calls.is_empty() || IN_SHARED_CALL.try_get().is_ok() {
                return Ok(());
            }
            list.next_number
        };
        let slot = self.0.topology.slot(key);
        let newest = || self.0.orphans.0.lock().newest(slot, end);
        let all_end = async {
            while let Some(task) = newest() {
                task.await;
            }
        };
        let ended = Box::pin(tokio::time::timeout(self.0.config.timeout, all_end));
        ended.await.map_err(|_| {
            let reason = "an earlier write, whose caller gave up, is still on its way";
            unavailable(&self.to_string(), reason)
        })
    }
}
