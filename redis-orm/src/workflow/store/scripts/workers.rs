//! Listing the live workers.

use std::collections::BTreeMap;

use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::{Store, refusal};
use crate::workflow::store::keys::Keys;
use crate::workflow::types::{WorkerInfo, limits};
use crate::{Error, Result};

script! {
    static WORKERS = linked(Script::reads("workflow/store/scripts/workers.lua"));
}

impl Store {
    /// The live workers that serve this scope, by id.
    pub(crate) async fn workers(&self) -> Result<Vec<WorkerInfo>> {
        self.workers_of(self.keys()).await
    }

    pub(super) async fn workers_of(&self, keys: &Keys) -> Result<Vec<WorkerInfo>> {
        let mut workers = BTreeMap::new();
        for catalogue in keys.catalogues() {
            let serves = |worker: &WorkerInfo| worker.with_scopes || catalogue == keys.catalogue;
            for offset in (0..).step_by(limits::PAGE) {
                let call = self
                    .on_key(&WORKERS, &catalogue)
                    .arg((offset, limits::PAGE));
                let page: Vec<Option<String>> = match call.run().await {
                    // A scope that has yet to be upgraded has no worker for those inside it.
                    Err(error)
                        if catalogue != keys.catalogue && refusal(&error, "LAYOUT").is_some() =>
                    {
                        break;
                    }
                    page => page.map_err(|error| self.explain(error))?,
                };
                for json in page.iter().flatten() {
                    let worker: WorkerInfo = serde_json::from_str(json).map_err(Error::server)?;
                    if serves(&worker) {
                        workers.insert(worker.id.clone(), worker);
                    }
                }
                if page.len() < limits::PAGE {
                    break;
                }
            }
        }
        Ok(workers.into_values().collect())
    }
}
