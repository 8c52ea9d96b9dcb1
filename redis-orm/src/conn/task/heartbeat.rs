//! A task that repeats for as long as its owner lives.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinHandle;

#[derive(Default)]
pub(crate) struct Heartbeat(Mutex<Option<JoinHandle<()>>>);

impl Heartbeat {
    /// Starts calling `beat` after each `pause`, unless that is going on: it ends with the runtime
    /// that started it. Gives whether it had to.
    pub(crate) fn revive<T, F>(
        &self,
        owner: &Arc<T>,
        pause: Duration,
        beat: fn(Arc<T>) -> F,
    ) -> bool
    where
        T: Send + Sync + 'static,
        F: Future<Output = ()> + Send + 'static,
    {
        let mut task = self.0.lock();
        if task.as_ref().is_some_and(|task| !task.is_finished()) {
            return false;
        }
        let owner = Arc::downgrade(owner);
        *task = Some(tokio::spawn(async move {
            loop {
                tokio::time::sleep(pause).await;
                let Some(owner) = owner.upgrade() else { break };
                beat(owner).await;
            }
        }));
        true
    }
}
