//! Finding the keys of limits that are in use, and counting that use.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::base::key::{glob, unescape_text};
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::{Store, if_found};
use crate::workflow::types::{LimitInfo, LimitUse};

script! {
    static LIMIT_USE = linked(Script::reads("workflow/store/scripts/limit_use.lua"));
}

/// How many keys of one limit are described.
const BUSIEST: usize = 20;

impl Store {
    pub(crate) async fn limits(&self) -> Result<Vec<LimitInfo>> {
        let mut limits = self.declared_limits().await?;
        let pattern = glob(self.db().prefix()) + ":{*l:*}:*";
        let mut scan = self.redis().scan(pattern);
        while !limits.is_empty()
            && let Some(found) = scan.next_page().await?
        {
            for (tag, limit) in &mut limits {
                let mut keys = BTreeSet::new();
                for stored in &found {
                    let rest = stored.strip_prefix(tag.as_str());
                    keys.extend(rest.and_then(|rest| rest.split(':').nth(1)));
                }
                if !keys.is_empty() {
                    self.count_use(tag, Vec::from_iter(keys), limit).await?;
                }
            }
        }
        Ok(limits.into_values().collect())
    }

    /// The limits of the graphs that were last registered, by their tags.
    async fn declared_limits(&self) -> Result<BTreeMap<String, LimitInfo>> {
        let mut limits = BTreeMap::new();
        for name in self.names().await? {
            let Some(definition) = if_found(self.latest(&name).await)? else {
                continue;
            };
            for (position, job) in definition.graph.jobs.iter().enumerate() {
                let stored = self.limit_of(&definition, position, "");
                let Some((stored, limit)) = stored.zip(job.limit.clone()) else {
                    continue;
                };
                let info = limits.entry(stored.declared.tag).or_insert(LimitInfo {
                    limit,
                    jobs: Vec::new(),
                    busiest: Vec::new(),
                });
                info.jobs.push((name.clone(), job.name.clone()));
            }
        }
        Ok(limits)
    }

    /// Counts these escaped keys, and keeps those that are among the limit's busiest.
    async fn count_use(&self, tag: &str, keys: Vec<&str>, info: &mut LimitInfo) -> Result<()> {
        let call = self.redis().script(&LIMIT_USE, [tag]);
        let counts: Vec<(u64, u64, u64)> = call.arg((info.limit.period_ms, &keys)).run().await?;
        for (key, (running, begun, waiting)) in keys.into_iter().zip(counts) {
            let key = unescape_text(key);
            info.busiest.retain(|known| known.key != key);
            if running + begun + waiting > 0 {
                info.busiest.push(LimitUse {
                    key,
                    running,
                    begun,
                    waiting,
                });
            }
        }
        info.busiest.sort_by_key(|used| {
            (
                Reverse((used.waiting, used.running, used.begun)),
                used.key.clone(),
            )
        });
        info.busiest.truncate(BUSIEST);
        Ok(())
    }
}
