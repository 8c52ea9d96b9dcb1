//! Listing the live workers.

use std::collections::BTreeMap;

use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::types::{WorkerInfo, limits};
use crate::{Error, Result};

script! {
    static WORKERS = linked(Script::reads("workflow/store/scripts/workers.lua"));
}

impl Store {
    /// The workers that are alive, by id.
    pub(crate) async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        let mut workers = BTreeMap::new();
        for offset in (0..).step_by(limits::PAGE) {
            let call = self.on_catalogue(&WORKERS).arg((offset, limits::PAGE));
            let page: Vec<Option<String>> = self.run(call).await?;
            for json in page.iter().flatten() {
                let worker: WorkerInfo = serde_json::from_str(json).map_err(Error::server)?;
                workers.insert(worker.id.clone(), worker);
            }
            if page.len() < limits::PAGE {
                break;
            }
        }
        Ok(workers.into_values().collect())
    }
}
