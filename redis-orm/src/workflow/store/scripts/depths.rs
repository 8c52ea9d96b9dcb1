//! Measuring the lanes of one partition.

use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;

script! {
    static DEPTHS = linked(Script::reads("workflow/store/scripts/depths.lua"));
}

impl Store {
    /// The name and the length of each lane that is not empty.
    pub(crate) async fn depths(&self, partition: u8) -> Result<Vec<(String, u64)>> {
        self.run(self.on_partition(&DEPTHS, partition)).await
    }
}
