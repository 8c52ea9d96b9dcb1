//! Finding the matches in one shard, in order.

use std::collections::VecDeque;

use super::order::Position;
use super::plan::Plan;
use super::step::{Choice, Offer, Reply, Step, Walked, Want};
use crate::model::schema::member::{PRIMARY, id_of};
use crate::model::schema::memo::Memo;
use crate::model::schema::row::Row;
use crate::model::schema::spec::Schema;
use crate::model::store::engine::Engine;
use crate::model::store::sweep::sweep_shard;
use crate::model::write::reindex::{Unreadable, reindex_marked};
use crate::value::{BadValue, END};
use crate::{Error, Result};

/// The matches that a sort keeps beyond those needed, to stand in for records that change before they are read.
const SPARE: usize = 64;

/// A record that matches according to the indexes.
#[derive(Debug)]
pub(crate) struct Hit {
    pub(crate) position: Position,
    /// Its fields, if they came with it.
    pub(crate) row: Option<Row>,
}

impl Hit {
    pub(crate) fn id(&self) -> String {
        id_of(&self.position.suffix)
    }
}

/// What the caller needs of a walk.
#[derive(Debug, Clone, Copy)]
pub(super) struct Need {
    /// Whether the hits should bring their fields.
    pub(crate) rows: bool,
    /// The hits that are wanted next.
    pub(crate) next: usize,
    /// The hits that may be wanted in all.
    pub(crate) total: usize,
    /// The most candidates that may be sorted in memory, when there is a way that sorts none.
    pub(crate) sortable: usize,
}

/// A smaller path to change to, if matches turn out to be rare along the one in order.
#[derive(Debug)]
struct Fallback {
    path: usize,
    /// The members to look at before changing.
    patience: usize,
}

/// A query's progress through one shard.
#[derive(Debug)]
pub(super) struct Walk {
    shard: usize,
    after: Option<Position>,
    skip: usize,
    /// What is left of the path that was chosen. There is none before the first step.
    route: Option<Offer>,
    /// Once the route's ends are fixed: the members that it had then, less those looked at since.
    ahead: Option<usize>,
    fallback: Option<Fallback>,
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
            hits: VecDeque::new(),
            done: false,
        }
    }

    /// The path that the script would take now.
    pub(super) async fn choose(
        &mut self,
        engine: &Engine,
        plan: &Plan,
        need: Need,
    ) -> Result<Choice> {
        match self.ask(engine, plan, need, Want::Choice).await? {
            Reply::Chose(choice) => Ok(choice),
            _ => Err(Error::server("the query script chose no path")),
        }
    }

    /// Goes on until it has hits or is done.
    pub(super) async fn fill(&mut self, engine: &Engine, plan: &Plan, need: Need) -> Result<()> {
        while self.hits.is_empty() && !self.done {
            let walked = self.step(engine, plan, need).await?;
            if walked.in_order {
                self.take_in_order(plan, walked)?;
            } else {
                self.sort_all(engine, plan, need, walked).await?;
            }
        }
        Ok(())
    }

    fn take_in_order(&mut self, plan: &Plan, walked: Walked) -> Result<()> {
        let path = &plan.paths[walked.path];
        for (member, packed) in walked.matches {
            self.hits.push_back(Hit {
                position: plan.position(path, member),
                row: Row::from_packed(packed)?,
            });
        }
        self.done = walked.pause.is_none();
        if let (Some(fallback), Some(pause)) = (&mut self.fallback, walked.pause) {
            fallback.patience = fallback.patience.saturating_sub(pause.looked_at);
            if let Some(fallback) = self.fallback.take_if(|fallback| fallback.patience == 0) {
                self.restart(plan, fallback.path, plan.position(path, pause.member));
            }
        }
        Ok(())
    }

    /// Takes a path from its start, for the matches that come after this position.
    fn restart(&mut self, plan: &Plan, path: usize, after: Position) {
        (self.after, self.ahead) = (Some(after), None);
        self.route = Some(self.offer(plan, path));
    }

    fn offer(&self, plan: &Plan, path: usize) -> Offer {
        let ranges = plan.ranges(&plan.paths[path], self.after.as_ref());
        Offer {
            path,
            in_order: plan.paths[path].in_order,
            ranges,
        }
    }

    /// Reads a path that is not in order to its end, and keeps the first of its matches.
    async fn sort_all(
        &mut self,
        engine: &Engine,
        plan: &Plan,
        need: Need,
        mut walked: Walked,
    ) -> Result<()> {
        let order = &plan.order;
        let keep = self.skip.saturating_add(need.total).saturating_add(SPARE);
        let (mut found, mut pruned) = (Vec::new(), false);
        let mut prune = |found: &mut Vec<Position>| {
            found.sort_unstable_by(|a, b| order.compare(a, b));
            found.dedup();
            pruned |= found.len() > keep;
            found.truncate(keep);
        };
        let path = walked.path;
        loop {
            for (member, memo) in walked.matches {
                let position = order.position(&Memo(memo), &id_of(&member));
                let is_after = |after| order.compare(&position, after).is_gt();
                if self.after.as_ref().is_none_or(is_after) {
                    found.push(position);
                }
            }
            if walked.pause.is_none() {
                break;
            }
            if found.len() / 2 > keep {
                prune(&mut found);
            }
            walked = self.step(engine, plan, need).await?;
        }
        prune(&mut found);
        match found.last().filter(|_| pruned) {
            Some(last) => self.restart(plan, path, last.clone()),
            None => self.done = true,
        }
        let kept = found.into_iter().skip(std::mem::take(&mut self.skip));
        self.hits = kept
            .map(|position| Hit {
                position,
                row: None,
            })
            .collect();
        Ok(())
    }

    /// Walks one script's distance, and notes where to go on.
    async fn step(&mut self, engine: &Engine, plan: &Plan, need: Need) -> Result<Walked> {
        let want = if need.rows { Want::Rows } else { Want::Members };
        let Reply::Walked(mut walked) = self.ask(engine, plan, need, want).await? else {
            return Err(Error::server("the query script did not walk"));
        };
        if let Some(pause) = &mut walked.pause {
            let smallest = pause
                .smallest
                .filter(|smallest| !plan.any_order && smallest.candidates <= need.sortable);
            if let Some(Choice { path, candidates }) = smallest {
                self.fallback = Some(Fallback {
                    path,
                    patience: 2 * candidates + 500,
                });
            }
            self.skip = pause.skip;
            self.ahead = pause.ahead.or(self
                .ahead
                .map(|ahead| ahead.saturating_sub(pause.looked_at)));
            // If the route outlasts the members that it had, more are being put there, perhaps by the loop
            // that takes its rows. It then reads the rest at once, as if it were not in order, so that it ends.
            let in_order = walked.in_order && self.ahead != Some(0);
            self.route = Some(Offer {
                path: walked.path,
                in_order,
                ranges: std::mem::take(&mut pause.rest),
            });
        }
        Ok(walked)
    }

    /// Calls the script until it chooses or walks, doing first whatever it asks for.
    async fn ask(&mut self, engine: &Engine, plan: &Plan, need: Need, want: Want) -> Result<Reply> {
        let (schema, is_first) = (engine.schema, self.route.is_none());
        let offers = match self.route.take() {
            Some(route) => vec![route],
            None => Vec::from_iter((0..plan.paths.len()).map(|path| self.offer(plan, path))),
        };
        let mut step = Step {
            plan,
            want,
            offers: &offers,
            minds_marks: is_first,
            minds_variants: is_first,
            skip: self.skip,
            take: need.next,
            needed: self.skip.saturating_add(need.total),
            sortable: need.sortable,
            // A first step that finds all that is needed is the last too, and is spared the work.
            fixes_ends_below: match self.ahead {
                Some(_) => 0,
                None if is_first => need.total,
                None => usize::MAX,
            },
        };
        loop {
            match step.send(&engine.shards, self.shard).await? {
                Reply::Expired => _ = Box::pin(sweep_shard(&engine.shards, self.shard)).await?,
                Reply::Marked => {
                    let reindex =
                        reindex_marked(engine, self.shard, &plan.labels, Unreadable::Skip);
                    if let Some(stuck) = Box::pin(reindex).await? {
                        return Err(schema.conflict(&stuck));
                    }
                    step.minds_marks = false;
                }
                Reply::NotReady(label) => return Err(schema.not_ready(&label)),
                Reply::UnknownVariant(member) => return Err(unknown_variant(schema, &member)),
                reply @ (Reply::Chose(_) | Reply::Walked(_)) => return Ok(reply),
            }
        }
    }
}

fn unknown_variant(schema: &Schema, member: &[u8]) -> Error {
    let (label, value) = member.split_at_checked(PRIMARY.len()).unwrap_or_default();
    let name = value
        .iter()
        .skip(b"=".len())
        .take_while(|&&byte| byte != END)
        .take(64);
    let reason = BadValue::new(format_args!(
        "{:?} is not a variant that this program knows, so it cannot compare or sort by this field; \
         add the variant, or change the records that have it",
        String::from_utf8_lossy(&Vec::from_iter(name.copied()))
    ));
    schema.unreadable(&id_of(member), Some(&schema.index_name(label)), reason)
}
