//! Pausing queues.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use crate::Result;
use crate::base::key::{escape, unescape_text};
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::{Store, read_field};

script! {
    static PAUSE = linked(Script::frees("workflow/store/scripts/pause.lua"));
}

impl Store {
    /// Pauses or unpauses a queue in every partition, since a nested scope may be in any.
    ///
    /// The catalogue lists the queue before the first partition has it paused, and until the last has not.
    pub(crate) async fn set_paused(&self, queue: &str, paused: bool) -> Result<()> {
        let queue = escape(queue);
        let catalogue = || self.run::<()>(self.on_catalogue(&PAUSE).arg((&queue, paused, false)));
        if paused {
            self.fix_layout().await?;
            catalogue().await?;
        }
        let partitions = self.all_partitions().map(|partition| {
            self.run::<()>(
                self.on_partition(&PAUSE, partition)
                    .arg((&queue, paused, true)),
            )
        });
        try_join_all(partitions).await?;
        if paused { Ok(()) } else { catalogue().await }
    }

    /// The queues that are paused here, be that by a scope around this one.
    pub(crate) async fn paused(&self) -> Result<BTreeSet<String>> {
        let mut queues = BTreeSet::new();
        for catalogue in self.keys().catalogues() {
            let paused = read_field(self.redis(), &catalogue, "paused")
                .await?
                .unwrap_or_default();
            queues.extend(
                paused
                    .split('/')
                    .filter(|queue| !queue.is_empty())
                    .map(unescape_text),
            );
        }
        Ok(queues)
    }
}
