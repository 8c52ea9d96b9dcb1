//! Finding the nested scopes that have tasks, with no scan of the server's keys.

use std::collections::BTreeSet;

use super::handle::Store;
use super::lane::{LaneKind, LaneName};
use crate::Result;
use crate::conn::Request;

impl Store {
    /// The paths of the scopes inside this one that have tasks waiting in a partition.
    pub(crate) async fn scopes_with_tasks(&self, partition: u8) -> Result<BTreeSet<String>> {
        let (stem, mut paths) = (self.stem(partition), BTreeSet::new());
        for name in self.members(&format!("{stem}:lanes")).await? {
            if LaneName::parse(&name).is_some_and(|lane| {
                lane.kind == LaneKind::ScopeTasks && !lane.fingerprint.is_empty()
            }) {
                let entries = self.members(&format!("{stem}:lane:{name}")).await?;
                paths.extend(
                    entries
                        .iter()
                        .filter_map(|entry| Some(entry.split_once(':')?.0.to_owned())),
                );
            }
        }
        Ok(paths)
    }

    /// The members of a sorted set, read in pages. One may be given twice.
    async fn members(&self, key: &str) -> Result<Vec<String>> {
        let (mut members, mut cursor) = (Vec::new(), 0);
        loop {
            let scan = redis::cmd("ZSCAN").arg((key, cursor, "COUNT", 500)).take();
            let (next, page): (u64, Vec<(String, String)>) =
                self.redis().send(Request::read(scan)).await?;
            members.extend(page.into_iter().map(|(member, _)| member));
            cursor = next;
            if cursor == 0 {
                return Ok(members);
            }
        }
    }
}
