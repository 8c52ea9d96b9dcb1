//! Merging the shards' matches, and reading their records.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::order::Position;
use super::plan::Plan;

use super::walk::{Hit, Need, Walk};
use crate::Result;
use crate::model::schema::limits;
use crate::model::schema::memo::Memo;
use crate::model::schema::row::Row;
use crate::model::store::engine::Engine;

/// The most candidates that a query with no limit sorts in memory, when an index has its order.
const SORTABLE: usize = 20_000;

/// A query that is under way.
#[derive(Debug)]
pub(crate) struct Search {
    pub(crate) plan: Arc<Plan>,
    walks: Vec<Walk>,
    /// What is left of the offset. An only walk skips it in its script instead.
    skip: usize,
    /// What is left of the limit.
    left: usize,
}

impl Search {
    pub(crate) fn new(
        engine: &Engine,
        plan: Plan,
        after: Option<Position>,
        offset: usize,
        limit: Option<usize>,
    ) -> Self {
        let plan = Arc::new(plan);
        let parts = plan.parts();
        let (own, merged) = match parts.len() * engine.shards.keys.shards() {
            1 => (offset, 0),
            _ => (0, offset),
        };
        let walk = |part: &Arc<Plan>, shard| Walk::new(part.clone(), shard, after.clone(), own);
        let walks = parts
            .iter()
            .flat_map(|part| engine.shards.each().map(move |shard| walk(part, shard)))
            .collect();
        Self {
            plan,
            walks,
            skip: merged,
            left: limit.unwrap_or(usize::MAX),
        }
    }

    fn need(&self, rows: bool) -> Need {
        let total = self.skip.saturating_add(self.left);
        Need {
            // With several walks, most matches of each are not among the first of all, so records are read later.
            rows: rows
                && (self.walks.len() == 1
                    || (self.plan.any_order && self.plan.selection.is_some())),
            next: total.clamp(1, if rows { limits::PAGE } else { limits::PAGE * 4 }),
            total,
            sortable: if self.left < usize::MAX / 2 {
                usize::MAX
            } else {
                SORTABLE
            },
        }
    }

    /// The next hits in order, and none at the end.
    async fn hits(&mut self, engine: &Engine, rows: bool) -> Result<Vec<Hit>> {
        let mut hits = Vec::new();
        while hits.is_empty() && self.left > 0 {
            let (need, plan) = (self.need(rows), &self.plan);
            match &mut self.walks[..] {
                [walk] => walk.fill(engine, need).await?,
                walks => {
                    _ = try_join_all(walks.iter_mut().map(|walk| walk.fill(engine, need))).await?
                }
            }
            self.walks.retain(|walk| !walk.hits.is_empty());
            if self.walks.is_empty() {
                break;
            }
            while hits.len() < self.left.min(need.next) {
                let waiting = self.walks.iter_mut().filter(|walk| !walk.hits.is_empty());
                let first = waiting
                    .min_by(|a, b| plan.order.compare(&a.hits[0].position, &b.hits[0].position));
                let Some(walk) = first else { break };
                let hit = walk.hits.pop_front();
                match self.skip {
                    0 => hits.extend(hit),
                    _ => self.skip -= 1,
                }
                if walk.hits.is_empty() && !walk.done {
                    break;
                }
            }
        }
        Ok(hits)
    }

    /// The ids of the next matches, or `None` at the end. They count towards the limit.
    pub(crate) async fn ids(&mut self, engine: &Engine) -> Result<Option<Vec<String>>> {
        let hits = self.hits(engine, false).await?;
        self.count_taken(hits.len());
        Ok((!hits.is_empty()).then(|| hits.iter().map(Hit::id).collect()))
    }

    /// Counts matches towards the limit.
    pub(crate) fn count_taken(&mut self, matches: usize) {
        self.left -= matches;
    }

    /// The next records that the indexes point to, or `None` at the end. The caller checks each with
    /// [`accepts`](Self::accepts), and then calls [`count_taken`](Self::count_taken).
    pub(crate) async fn rows(
        &mut self,
        engine: &Engine,
    ) -> Result<Option<Vec<(Position, String, Row)>>> {
        let hits = self.hits(engine, true).await?;
        if hits.is_empty() {
            return Ok(None);
        }
        let unread = Vec::from_iter(hits.iter().filter(|hit| hit.row.is_none()));
        let read = match self.plan.selection {
            _ if unread.is_empty() => Vec::new(),
            Some(_) => Box::pin(self.select(engine, &unread)).await?,
            None => {
                engine
                    .get_many(&Vec::from_iter(unread.iter().map(|hit| hit.id())))
                    .await?
            }
        };
        let mut read = read.into_iter();
        let rows = hits.into_iter().filter_map(|hit| {
            let id = hit.id();
            Some((hit.position, id, hit.row.or_else(|| read.next()?)?))
        });
        Ok(Some(rows.collect()))
    }

    /// Reads the selected fields of those hits that still match. A few fields are too little to test, so the
    /// script that reads them tests the record again.
    async fn select(&self, engine: &Engine, hits: &[&Hit]) -> Result<Vec<Option<Row>>> {
        let need = Need {
            rows: true,
            next: limits::PAGE,
            total: usize::MAX,
            sortable: 0,
        };
        let shard_of = |hit: &Hit| engine.shards.keys.shard_of(&hit.id());
        let mut by_shard = HashMap::<_, Vec<_>>::new();
        hits.iter().for_each(|hit| {
            by_shard
                .entry(shard_of(hit))
                .or_default()
                .push(&hit.position.suffix[..])
        });
        let reads = Vec::from_iter(by_shard.into_iter().map(|(shard, suffixes)| {
            let mut walk = Walk::new(
                Arc::new(self.plan.among(suffixes.into_iter())),
                shard,
                None,
                0,
            );
            async move {
                let mut rows = Vec::new();
                while !walk.done {
                    walk.fill(engine, need).await?;
                    rows.extend(
                        walk.hits
                            .drain(..)
                            .filter_map(|hit| Some((hit.id(), hit.row?))),
                    );
                }
                Ok::<_, crate::Error>(rows)
            }
        }));
        let mut rows: HashMap<String, Row> =
            try_join_all(reads).await?.into_iter().flatten().collect();
        Ok(hits.iter().map(|hit| rows.remove(&hit.id())).collect())
    }

    /// Whether a record as it was read passes the filter. It may have changed since its index was read.
    pub(crate) fn accepts(&self, id: &str, memo: impl FnOnce() -> Memo) -> bool {
        self.plan.conjuncts.is_empty() || {
            let memo = memo();
            self.plan
                .conjuncts
                .iter()
                .all(|conjunct| conjunct.matches(&memo, id))
        }
    }

    /// The number of matches, in a search with no offset and no limit.
    pub(crate) async fn count(mut self, engine: &Engine) -> Result<usize> {
        let need = self.need(false);
        let counts = self.walks.iter_mut().map(|walk| async move {
            if walk.plan.counts_by_rank() {
                let choice = walk.choose(engine, need).await?;
                // Choosing may have changed the plan.
                if walk.plan.counts_by_rank() {
                    return Ok(choice.candidates);
                }
            }
            let mut count = 0;
            while !walk.done {
                walk.fill(engine, need).await?;
                count += std::mem::take(&mut walk.hits).len();
            }
            Ok(count)
        });
        try_join_all(counts).await.map(|counts| counts.iter().sum())
    }

    /// The plan and the path of the walk with the most work, and the candidates of all walks. Afterwards the
    /// query's indexes are swept and have no record waiting to be indexed.
    pub(crate) async fn choice(&mut self, engine: &Engine) -> Result<(Arc<Plan>, usize, usize)> {
        let need = self.need(false);
        let choices =
            try_join_all(self.walks.iter_mut().map(|walk| walk.choose(engine, need))).await?;
        let busiest = (0..choices.len())
            .max_by_key(|&at| choices[at].candidates)
            .unwrap_or_default();
        let candidates = choices.iter().map(|choice| choice.candidates).sum();
        Ok((
            self.walks[busiest].plan.clone(),
            choices[busiest].path,
            candidates,
        ))
    }
}
