//! Pausing queues.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;

use crate::base::key::{escape, unescape_text};
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::{Store, read_field};
use crate::{Error, Result};

script! {
    static PAUSE = linked(Script::frees("workflow/store/scripts/pause.lua"));
    static SHOW_SCOPES = linked(Script::frees("workflow/store/scripts/show_scopes.lua"));
}

impl Store {
    /// Pauses or unpauses a queue in every partition, since a nested scope may be in any.
    ///
    /// The catalogue lists the queue before the first partition has it paused, and until the last has not.
    pub(crate) async fn set_paused(&self, queue: &str, paused: bool) -> Result<()> {
        let queue = escape(queue);
        let catalogue = async || {
            let call = self.on_catalogue(&PAUSE).arg((&queue, paused, false));
            self.run::<Vec<String>>(call).await.map(drop)
        };
        let in_partition = async |partition| {
            let call = self.on_partition(&PAUSE, partition);
            let lanes: Vec<String> = self.run(call.arg((&queue, paused, true))).await?;
            for lane in lanes {
                self.show_scopes(partition, &lane).await?;
            }
            Ok::<_, Error>(())
        };
        if paused {
            self.fix_layout().await?;
            catalogue().await?;
        }
        try_join_all(self.all_partitions().map(in_partition)).await?;
        if paused { Ok(()) } else { catalogue().await }
    }

    /// Shows the scopes around this one what it has in a lane of scopes.
    async fn show_scopes(&self, partition: u8, lane: &str) -> Result<()> {
        let mut cursor = 0_u64;
        loop {
            let call = self.on_partition(&SHOW_SCOPES, partition);
            cursor = self.run(call.arg((lane, cursor))).await?;
            if cursor == 0 {
                return Ok(());
            }
        }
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
