//! Finding the matches in one shard, in order.

use std::collections::VecDeque;

use super::order::Position;
use super::plan::{Plan, successor};
use super::ranges::Range;
use crate::Result;
use crate::base::pack::Pack;
use crate::conn::Script;
use crate::model::encode::Memo;
use crate::model::engine::Engine;
use crate::model::keys::{id_of, shard_script};
use crate::model::registry::Unreadable;
use crate::model::row::Row;

static QUERY: Script = shard_script!(Tidies, "../lua/lib/filter.lua", "../lua/query.lua");

/// A record that matches according to the indexes.
#[derive(Debug)]
pub(super) struct Hit {
    pub(super) position: Position,
    /// Its fields, if they came with it.
    pub(super) row: Option<Row>,
}

impl Hit {
    pub(super) fn id(&self) -> String {
        id_of(&self.position.tail)
    }
}

/// What the caller needs of a walk.
#[derive(Debug, Clone, Copy)]
pub(super) struct Need {
    /// Whether the hits should bring their fields.
    pub(super) rows: bool,
    /// The hits that are wanted next.
    pub(super) next: usize,
    /// The hits that may be wanted in all.
    pub(super) total: usize,
    /// The most candidates that may be sorted in memory, when there is a way that sorts none.
    pub(super) sortable: usize,
}

/// As `lua/query.lua` describes it.
type Reply = (
    String,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    usize,
    Vec<u8>,
    Vec<Vec<u8>>,
    Vec<Vec<u8>>,
);

/// What the script chose, and how far it came.
pub(super) struct Step {
    pub(super) path: usize,
    pub(super) candidates: usize,
    in_order: bool,
    looked_at: usize,
    /// The member that it stopped at, unless it reached the end.
    stop: Option<Vec<u8>>,
    hits: Vec<Vec<u8>>,
}

#[derive(Debug)]
pub(super) struct Walk {
    shard: usize,
    after: Option<Position>,
    skip: usize,
    /// The path that was chosen, and its ranges that are left.
    route: Option<(usize, Vec<Range>)>,
    /// A route's first step that leaves more to do ends each range at its last member. This has the
    /// members that they held then, less those looked at since.
    ahead: Option<usize>,
    /// A path to change to, and the members to look at on this one before that.
    fallback: Option<(usize, usize)>,
    mended: bool,
    pub(super) hits: VecDeque<Hit>,
    pub(super) done: bool,
}

impl Walk {
    pub(super) fn new(shard: usize, after: Option<Position>, skip: usize) -> Self {
        Self {
            shard,
            after,
            skip,
            route: None,
            ahead: None,
            fallback: None,
            mended: false,
            hits: VecDeque::new(),
            done: false,
        }
    }

    /// Goes on until it has hits or is done.
    pub(super) async fn fill(&mut self, engine: &Engine, plan: &Plan, need: Need) -> Result<()> {
        while self.hits.is_empty() && !self.done {
            let step = self
                .step(
                    engine,
                    plan,
                    need,
                    if need.rows { "rows" } else { "members" },
                )
                .await?;
            if step.in_order {
                self.take_in_order(plan, step)?;
            } else {
                self.sort_all(engine, plan, need, step).await?;
            }
        }
        Ok(())
    }

    fn take_in_order(&mut self, plan: &Plan, step: Step) -> Result<()> {
        let path = &plan.paths[step.path];
        for (member, packed) in pairs(step.hits) {
            self.hits.push_back(Hit {
                position: plan.position(path, member),
                row: Row::from_packed(packed)?,
            });
        }
        self.done = step.stop.is_none();
        // Matches are rarer along this path than was expected, so the smallest index is cheaper after all.
        if let (Some((best, patience)), Some(member)) = (&mut self.fallback, step.stop) {
            *patience = patience.saturating_sub(step.looked_at);
            if *patience == 0 {
                let (best, after) = (*best, plan.position(path, member));
                self.fallback = None;
                self.restart(plan, best, after);
            }
        }
        Ok(())
    }

    fn restart(&mut self, plan: &Plan, path: usize, after: Position) {
        self.route = Some((path, plan.ranges(&plan.paths[path], Some(&after))));
        (self.after, self.ahead) = (Some(after), None);
    }

    /// Reads a path that is not in order to its end, and keeps the first of its matches.
    async fn sort_all(
        &mut self,
        engine: &Engine,
        plan: &Plan,
        need: Need,
        mut step: Step,
    ) -> Result<()> {
        let order = &plan.order;
        // The spare ones stand in for records that change before they are read.
        let keep = self.skip.saturating_add(need.total).saturating_add(64);
        let (mut found, mut pruned) = (Vec::new(), false);
        let mut prune = |found: &mut Vec<Position>| {
            found.sort_unstable_by(|a, b| order.compare(a, b));
            found.dedup();
            pruned |= found.len() > keep;
            found.truncate(keep);
        };
        let path = step.path;
        loop {
            let positions =
                pairs(step.hits).map(|(member, memo)| order.position(&Memo(memo), &id_of(&member)));
            found.extend(positions.filter(|at| {
                self.after
                    .as_ref()
                    .is_none_or(|after| order.compare(at, after).is_gt())
            }));
            if step.stop.is_none() {
                break;
            }
            if found.len() / 2 > keep {
                prune(&mut found);
            }
            step = self.step(engine, plan, need, "members").await?;
        }
        prune(&mut found);
        match found.last().filter(|_| pruned) {
            Some(last) => self.restart(plan, path, last.clone()),
            None => self.done = true,
        }
        let skip = std::mem::take(&mut self.skip);
        self.hits = found
            .into_iter()
            .skip(skip)
            .map(|position| Hit {
                position,
                row: None,
            })
            .collect();
        Ok(())
    }

    /// Runs the script until it gives an answer, doing first whatever it asks for.
    pub(super) async fn step(
        &mut self,
        engine: &Engine,
        plan: &Plan,
        need: Need,
        want: &str,
    ) -> Result<Step> {
        let keys = &engine.keys;
        let enough = match (self.ahead, &self.route) {
            (Some(_), _) => 0,
            (None, Some(_)) => usize::MAX,
            (None, None) => need.total,
        };
        let mut offered = match self.route.take() {
            Some(route) => vec![route],
            None => plan
                .paths
                .iter()
                .map(|path| plan.ranges(path, self.after.as_ref()))
                .enumerate()
                .collect(),
        };
        loop {
            let call = keys
                .script(&QUERY, self.shard)
                .arg(&plan.packed)
                .arg(self.request(plan, need, want, enough, &offered));
            let reply: Reply = keys.run(call).await?;
            let (
                status,
                chosen,
                candidates,
                best,
                fewest,
                skip,
                looked_at,
                range,
                member,
                hits,
                rest,
            ) = reply;
            match &*status {
                "expired" => _ = Box::pin(keys.sweep_shard(self.shard)).await?,
                "unready" => return Err(engine.schema.not_ready(&member)),
                "dirty" => {
                    Box::pin(engine.mend(self.shard, &plan.labels, Unreadable::Skip)).await??;
                    self.mended = true;
                }
                _ => {
                    if best != chosen && !plan.any_order && fewest <= need.sortable {
                        self.fallback = Some((offered[best - 1].0, 2 * fewest + 500));
                    }
                    let (path, mut ranges) = offered.swap_remove(chosen - 1);
                    let in_order = self.is_in_order(plan, path);
                    self.ahead = self.ahead.map(|ahead| ahead.saturating_sub(looked_at));
                    if !rest.is_empty() {
                        (ranges, self.ahead) = (pairs(rest).collect(), Some(candidates));
                    } else if range > 0 {
                        ranges.drain(..range - 1);
                        if plan.order.descending || !in_order {
                            ranges[0].1 = member.clone();
                        } else {
                            ranges[0].0 = successor(&member);
                        }
                    }
                    (self.route, self.skip, self.mended) = (Some((path, ranges)), skip, true);
                    return Ok(Step {
                        path,
                        candidates,
                        in_order,
                        looked_at,
                        stop: (range > 0).then_some(member),
                        hits,
                    });
                }
            }
        }
    }

    /// A walk that outlasts the members that it had ahead has had more put there, perhaps by whoever takes
    /// its hits. It reads the rest at once and backwards, as it would a path that is not in order.
    fn is_in_order(&self, plan: &Plan, path: usize) -> bool {
        plan.paths[path].in_order && self.ahead != Some(0)
    }

    fn request(
        &self,
        plan: &Plan,
        need: Need,
        want: &str,
        enough: usize,
        offered: &[(usize, Vec<Range>)],
    ) -> Vec<u8> {
        let mut out = Pack::with_capacity(256);
        out.text(want)
            .flag(!self.mended)
            .flag(plan.order.descending);
        for number in [
            self.skip,
            need.next,
            self.skip.saturating_add(need.total),
            plan.budget,
            need.sortable,
            enough,
        ] {
            out.number(number as u64);
        }
        out.list(offered.len());
        for (path, ranges) in offered {
            out.list(3)
                .flag(self.is_in_order(plan, *path))
                .number(plan.paths[*path].serves as u64)
                .list(2 * ranges.len());
            ranges
                .iter()
                .for_each(|(low, high)| _ = out.text(low).text(high));
        }
        out.0
    }
}

fn pairs(items: Vec<Vec<u8>>) -> impl Iterator<Item = (Vec<u8>, Vec<u8>)> {
    let mut items = items.into_iter();
    std::iter::from_fn(move || Some((items.next()?, items.next()?)))
}
