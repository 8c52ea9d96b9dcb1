//! Merging the shards' matches, and reading their records.

use futures_util::future::try_join_all;

use super::order::Position;
use super::plan::Plan;
use super::step::Choice;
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
    pub(crate) plan: Plan,
    walks: Vec<Walk>,
    /// What is left of the offset. A table's only shard skips it in its script instead.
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
        let shards = engine.shards.keys.shards();
        let (own, merged) = if shards == 1 {
            (offset, 0)
        } else {
            (0, offset)
        };
        let walks = (0..shards)
            .map(|shard| Walk::new(shard, after.clone(), own))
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
            // With several shards, most matches of each are not among the first of all, so records are read later.
            rows: rows && self.walks.len() == 1,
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
                [walk] => walk.fill(engine, plan, need).await?,
                walks => {
                    _ = try_join_all(walks.iter_mut().map(|walk| walk.fill(engine, plan, need)))
                        .await?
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
        let unread: Vec<String> = hits
            .iter()
            .filter(|hit| hit.row.is_none())
            .map(Hit::id)
            .collect();
        let mut read = engine.get_many(&unread).await?.into_iter();
        let rows = hits.into_iter().filter_map(|hit| {
            let id = hit.id();
            Some((hit.position, id, hit.row.or_else(|| read.next()?)?))
        });
        Ok(Some(rows.collect()))
    }

    /// Whether a record as it was read passes the filter. It may have changed since its index was read.
    pub(crate) fn accepts(&self, memo: impl FnOnce() -> Memo) -> bool {
        self.plan.conjuncts.is_empty() || {
            let memo = memo();
            self.plan
                .conjuncts
                .iter()
                .all(|conjunct| conjunct.matches(&memo))
        }
    }

    /// The number of matches, in a search with no offset and no limit.
    pub(crate) async fn count(mut self, engine: &Engine) -> Result<usize> {
        let (need, plan) = (self.need(false), &self.plan);
        let exact = matches!(&plan.paths[..], [path] if path.in_order && plan.is_exact(path));
        let counts = self.walks.iter_mut().map(|walk| async move {
            if exact {
                return Ok(walk.choose(engine, plan, need).await?.candidates);
            }
            let mut count = 0;
            while !walk.done {
                walk.fill(engine, plan, need).await?;
                count += std::mem::take(&mut walk.hits).len();
            }
            Ok(count)
        });
        try_join_all(counts).await.map(|counts| counts.iter().sum())
    }

    /// The path that the shard with the most work would take, and the candidates of all shards.
    pub(crate) async fn choice(&mut self, engine: &Engine) -> Result<Choice> {
        let (need, plan) = (self.need(false), &self.plan);
        let choices = try_join_all(
            self.walks
                .iter_mut()
                .map(|walk| walk.choose(engine, plan, need)),
        )
        .await?;
        let busiest = choices.iter().max_by_key(|choice| choice.candidates);
        Ok(Choice {
            path: busiest.map_or(0, |choice| choice.path),
            candidates: choices.iter().map(|choice| choice.candidates).sum(),
        })
    }
}
