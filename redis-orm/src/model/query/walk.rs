//! Finding the matches in one shard, in order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::order::Position;
use super::path::Sequence;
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
    /// It changes at the first step, if a composite index turns out not to be built.
    pub(super) plan: Arc<Plan>,
    shard: usize,
    /// Whether it has met records to sweep.
    sweeps: bool,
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
    pub(super) fn new(plan: Arc<Plan>, shard: usize, after: Option<Position>, skip: usize) -> Self {
        Self {
            plan,
            sweeps: false,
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
    pub(super) async fn choose(&mut self, engine: &Engine, need: Need) -> Result<Choice> {
        match self.ask(engine, need, Want::Choice).await? {
            Reply::Chose(choice) => Ok(choice),
            _ => Err(Error::server("the query script chose no path")),
        }
    }

    /// Goes on until it has hits or is done.
    pub(super) async fn fill(&mut self, engine: &Engine, need: Need) -> Result<()> {
        while self.hits.is_empty() && !self.done {
            let walked = self.step(engine, need).await?;
            if walked.in_order {
                self.take_in_order(walked)?;
            } else {
                Box::pin(self.sort(engine, need, walked)).await?;
            }
        }
        Ok(())
    }

    fn take_in_order(&mut self, mut walked: Walked) -> Result<()> {
        self.hits.extend(hits_of(&self.plan, &mut walked)?);
        self.done = walked.pause.is_none();
        if let Some(pause) = walked.pause
            && let Some(path) = self.due_fallback(pause.looked_at)
        {
            let position = self.plan.paths[walked.path].position(&self.plan.order, pause.member);
            self.restart(path, Some(position));
        }
        Ok(())
    }

    /// Counts members that were looked at, and gives the path to change to once they are too many.
    fn due_fallback(&mut self, looked_at: usize) -> Option<usize> {
        let due = self.fallback.take_if(|fallback| {
            fallback.patience = fallback.patience.saturating_sub(looked_at);
            fallback.patience == 0
        });
        due.map(|fallback| fallback.path)
    }

    /// Takes a path from its start, for the matches that come after this position.
    fn restart(&mut self, path: usize, after: Option<Position>) {
        (self.after, self.ahead) = (after, None);
        self.route = Some(self.offer(path));
    }

    fn offer(&self, number: usize) -> Offer {
        let (path, order) = (&self.plan.paths[number], &self.plan.order);
        Offer {
            path: number,
            sequence: path.sequence,
            backwards: path.descends(order),
            ranges: path.ranges(order, self.after.as_ref()),
        }
    }

    /// Reads a path that is not in order, and keeps the first of its matches. It reads to the end, unless the
    /// path is sorted by the first key: then only to the end of the ties of the last match that is needed.
    async fn sort(&mut self, engine: &Engine, need: Need, mut walked: Walked) -> Result<()> {
        let (plan, path) = (self.plan.clone(), walked.path);
        let (order, needed) = (&plan.order, self.skip.saturating_add(need.total));
        let keep = needed.saturating_add(SPARE);
        // Sorts the matches, and says whether it dropped any.
        let prune = |found: &mut Vec<Hit>, keep: usize| {
            found.sort_unstable_by(|a, b| order.compare(&a.position, &b.position));
            found.dedup_by(|a, b| a.position == b.position);
            found.drain(keep.min(found.len())..).len() > 0
        };
        let (mut found, mut pruned) = (Vec::<Hit>::new(), false);
        loop {
            let mut latest = None;
            for hit in hits_of(&plan, &mut walked)? {
                if self
                    .after
                    .as_ref()
                    .is_none_or(|after| order.compare(&hit.position, after).is_gt())
                {
                    latest = Some(found.len());
                    found.push(hit);
                }
            }
            let Some(pause) = walked.pause else { break };
            if let Some(latest) = latest.filter(|_| {
                plan.paths[path].sequence == Sequence::ByFirstKey
                    && self.ahead != Some(0)
                    && found.len() > needed
            }) {
                // More may tie with the latest match. Those that sort before its ties are all here.
                let open = found[latest].position.entries[0].clone();
                let closed = found
                    .iter()
                    .filter(|hit| hit.position.entries[0] != open)
                    .count();
                if closed >= needed.max(1) {
                    prune(&mut found, closed.min(keep));
                    pruned = true;
                    break;
                }
            }
            if let Some(smaller) = self.due_fallback(pause.looked_at) {
                self.restart(smaller, self.after.clone());
                return Ok(());
            }
            if found.len() / 2 > keep {
                pruned |= prune(&mut found, keep);
            }
            walked = self.step(engine, need).await?;
        }
        pruned |= prune(&mut found, keep);
        match found.last().filter(|_| pruned) {
            Some(last) => self.restart(path, Some(last.position.clone())),
            None => self.done = true,
        }
        let skipped = self.skip.min(found.len());
        self.skip -= skipped;
        self.hits = found.into_iter().skip(skipped).collect();
        Ok(())
    }

    /// Walks one script's distance, and notes where to go on.
    async fn step(&mut self, engine: &Engine, need: Need) -> Result<Walked> {
        let want = if need.rows { Want::Rows } else { Want::Members };
        let Reply::Walked(mut walked) = self.ask(engine, need, want).await? else {
            return Err(Error::server("the query script did not walk"));
        };
        let plan = &self.plan;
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
            let path = &plan.paths[walked.path];
            self.route = Some(Offer {
                path: walked.path,
                sequence: if in_order {
                    Sequence::InOrder
                } else {
                    Sequence::Unsorted
                },
                backwards: self.ahead == Some(0) || path.descends(&plan.order),
                ranges: std::mem::take(&mut pause.rest),
            });
        }
        Ok(walked)
    }

    /// Calls the script until it chooses or walks, doing first whatever it asks for.
    async fn ask(&mut self, engine: &Engine, need: Need, want: Want) -> Result<Reply> {
        let plan = &*self.plan.clone();
        let (schema, is_first) = (engine.schema, self.route.is_none());
        let offers = match self.route.take() {
            Some(route) => vec![route],
            None => Vec::from_iter((0..plan.paths.len()).map(|path| self.offer(path))),
        };
        let mut step = Step {
            sweeps: self.sweeps,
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
                Reply::Expired if !step.sweeps => (step.sweeps, self.sweeps) = (true, true),
                Reply::Expired => _ = Box::pin(sweep_shard(&engine.shards, self.shard)).await?,
                Reply::Marked => {
                    let reindex =
                        reindex_marked(engine, self.shard, &plan.labels, Unreadable::Skip);
                    if let Some(stuck) = Box::pin(reindex).await? {
                        return Err(schema.conflict(&stuck));
                    }
                    step.minds_marks = false;
                }
                Reply::NotReady(label) => {
                    let other = plan.without_composite(&label).filter(|_| is_first);
                    self.plan = Arc::new(other.ok_or_else(|| schema.not_ready(&label))?);
                    return Box::pin(self.ask(engine, need, want)).await;
                }
                Reply::UnknownVariant(member) => return Err(unknown_variant(schema, &member)),
                reply @ (Reply::Chose(_) | Reply::Walked(_)) => return Ok(reply),
            }
        }
    }
}

/// Takes the matches out of a step's reply.
fn hits_of(plan: &Plan, walked: &mut Walked) -> Result<Vec<Hit>> {
    let (path, order) = (&plan.paths[walked.path], &plan.order);
    let (mut memos, mut rows) = (walked.memos.drain(..), walked.rows.drain(..));
    let mut hits = Vec::with_capacity(walked.members.len());
    for member in walked.members.drain(..) {
        hits.push(Hit {
            position: match memos.next() {
                Some(memo) => order.position(&Memo(memo), &id_of(&member)),
                None => path.position(order, member),
            },
            row: Row::from_packed(rows.next().unwrap_or_default())?,
        });
    }
    Ok(hits)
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
