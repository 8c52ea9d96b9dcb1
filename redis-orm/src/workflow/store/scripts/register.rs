//! Storing a graph.

use futures_util::future::{join_all, try_join_all};

use crate::Result;
use crate::base::key::escape;
use crate::conn::{Script, script};
use crate::workflow::define::Definition;
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::plan;

script! {
    static REGISTER = linked(Script::tidies("workflow/store/scripts/register.lua"));
    static RECLAIM = linked(Script::tidies("workflow/store/scripts/reclaim.lua"));
}

impl Store {
    /// Stores the number of partitions in the root's catalogue, which decides it for every scope.
    pub(in crate::workflow::store) async fn fix_layout(&self) -> Result<()> {
        if !self.keys().is_scope() {
            return Ok(());
        }
        self.run_durably(self.on_key(&REGISTER, &self.keys().root_catalogue()))
            .await
    }

    /// Stores a graph in the catalogue and in each of the scope's partitions.
    ///
    /// The catalogue comes first, since it decides the number of partitions. It is written again at
    /// the end, in case a `clear` removed it in between.
    pub(crate) async fn register(&self, definition: &Definition) -> Result<()> {
        let entry = (
            format!("workflow:{}", definition.graph.name),
            &definition.json,
        );
        let catalogue = || self.run_durably::<()>(self.on_catalogue(&REGISTER).arg(&entry));
        self.fix_layout().await?;
        catalogue().await?;
        self.remember_layout();
        let graph = (
            format!("graph:{}", definition.fingerprint),
            &definition.json,
        );
        let plan = plan::fields(definition);
        let partitions = self.partitions().map(|partition| {
            let call = self.on_partition(&REGISTER, partition);
            self.run_durably::<()>(call.arg(&graph).arg(&plan))
        });
        try_join_all(partitions).await?;
        catalogue().await?;
        // A graph that is not reclaimed now will be at a later registration.
        join_all(
            self.partitions()
                .map(|partition| self.reclaim(partition, definition)),
        )
        .await;
        Ok(())
    }

    /// Removes the other graphs of this one's workflow that no run has used since an earlier registration.
    /// A program that still wants one registers it again when it next starts a run.
    async fn reclaim(&self, partition: u8, registered: &Definition) -> Result<()> {
        let (workflow, mut cursor) = (escape(&registered.graph.name), 0);
        loop {
            let call = self.on_partition(&RECLAIM, partition);
            cursor = self
                .run::<u64>(call.arg((&workflow, &registered.fingerprint, cursor)))
                .await?;
            if cursor == 0 {
                return Ok(());
            }
        }
    }
}
