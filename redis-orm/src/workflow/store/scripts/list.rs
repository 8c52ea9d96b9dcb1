//! Counting and listing the runs in the indexes of one partition.

use crate::Result;
use crate::base::key::escape;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::link;
use crate::workflow::store::packed::{damaged, status_code};
use crate::workflow::types::{RunId, RunLink, RunStatus};

script! {
    static LIST = linked(Script::reads("workflow/store/scripts/list.lua"));
}

/// Which of a workflow's runs to list.
#[derive(Debug, Clone, Default)]
pub(crate) struct ListFilter {
    pub(crate) status: Option<RunStatus>,
    pub(crate) link: Option<RunLink>,
    /// The lowest id to list.
    pub(crate) from: Option<RunId>,
    /// Only lower ids than this are listed.
    pub(crate) below: Option<RunId>,
    pub(crate) oldest_first: bool,
}

/// What one partition has that matches a [`ListFilter`].
pub(crate) struct Listed {
    /// How many runs there are of each status that was asked for.
    pub(crate) counts: Vec<(RunStatus, u64)>,
    /// The first runs of each of those statuses.
    pub(crate) ids: Vec<RunId>,
    /// Some runs have expired and are still in the indexes, so the rest may include them.
    pub(crate) has_expired_runs: bool,
}

impl Store {
    /// Gives up to `most` ids for each status.
    pub(crate) async fn list(
        &self,
        partition: u8,
        workflow: &str,
        filter: &ListFilter,
        most: usize,
    ) -> Result<Listed> {
        let statuses = filter
            .status
            .as_ref()
            .map_or(&RunStatus::ALL[..], std::slice::from_ref);
        let link = filter
            .link
            .as_ref()
            .map(|link| format!(":{}", link::write(link)));
        let (workflow, link) = (escape(workflow), link.unwrap_or_default());
        let mut call = self.on_partition(&LIST, partition);
        call.push(filter.from.map_or("-".to_owned(), |id| format!("[{id}")));
        call.push(filter.below.map_or("+".to_owned(), |id| format!("({id}")));
        call.push((most, filter.oldest_first));
        for &status in statuses {
            call.push(format!("{workflow}:{}{link}", status_code(status)));
        }
        let (has_expired_runs, counts, ids): (bool, Vec<u64>, Vec<u8>) = self.run(call).await?;
        let id = |text| str::from_utf8(text).map_err(|_| damaged())?.parse();
        Ok(Listed {
            counts: statuses.iter().copied().zip(counts).collect(),
            ids: ids.chunks(RunId::LEN).map(id).collect::<Result<_>>()?,
            has_expired_runs,
        })
    }
}
