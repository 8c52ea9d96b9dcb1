//! The call to `step.lua`.

use redis::Value;

use super::node::NodeKind;
use super::path::Sequence;
use super::plan::Plan;
use crate::base::lua::{Constant, codes};
use crate::base::pack::Pack;
use crate::conn::{Script, parse, script};
use crate::model::schema::member::Range;
use crate::model::store::constants::{FORMAT_CONSTANTS, IndexState};
use crate::model::store::shards::Shards;
use crate::{Error, Result};

const FILE: &str = "model/query/step.lua";

/// The script's constants. `SWEEPS` is 1 where it may write.
macro_rules! constants {
    ($sweeps:literal) => {
        &[
            FORMAT_CONSTANTS,
            IndexState::CONSTANTS,
            NodeKind::CONSTANTS,
            Want::CONSTANTS,
            Sorted::CONSTANTS,
            Code::CONSTANTS,
            &[Constant::number("SWEEPS", $sweeps)],
        ]
    };
}

// A server that refuses writes runs only a script that is declared to make none.
script! {
    static READ = Script::reads(FILE).deriving_keys().with(constants!(0));
    static SWEEP_AND_READ = Script::tidies(FILE).deriving_keys().with(constants!(1));
}

codes! {
    /// A [`Sequence`], as the script is told it.
    enum Sorted {
        No as UNSORTED = "no",
        ByFirstKey as BY_FIRST_KEY = "first",
        Yes as IN_ORDER = "yes",
    }
}

codes! {
    /// What a step is asked for.
    pub(super) enum Want {
        /// Only the path that it would take, and its number of members.
        Choice as WANT_CHOICE = "choice",
        /// The members that match.
        Members as WANT_MEMBERS = "members",
        /// Those, each with its record if the path is in order or short.
        Rows as WANT_ROWS = "rows",
    }
}

codes! {
    /// The first item of a reply. See [`Reply`].
    enum Code {
        Expired as EXPIRED = "expired",
        NotReady as NOT_READY = "unready",
        Marked as MARKED = "marked",
        UnknownVariant as UNKNOWN_VARIANT = "variant",
        Chose as CHOSE = "chose",
        Walked as WALKED = "walked",
    }
}

/// A path that the script may take.
#[derive(Debug)]
pub(super) struct Offer {
    /// Its position in the plan.
    pub(super) path: usize,
    /// How well sorted to take it to be, which decides how soon the script stops.
    pub(super) sequence: Sequence,
    pub(super) backwards: bool,
    /// What is left of it.
    pub(super) ranges: Vec<Range>,
}

/// Picks the cheapest of some paths through one shard, and goes a bounded distance along it.
pub(super) struct Step<'a> {
    pub(super) plan: &'a Plan,
    pub(super) want: Want,
    /// Whether it may remove what is left of expired and evicted records.
    pub(super) sweeps: bool,
    pub(super) offers: &'a [Offer],
    /// Whether to stop for records that are marked in an index of the query.
    pub(super) minds_marks: bool,
    /// Whether to stop for the plan's unknown variants.
    pub(super) minds_variants: bool,
    /// The matches to leave out first.
    pub(super) skip: usize,
    /// The matches to give.
    pub(super) take: usize,
    /// The matches that the query may need in all, which decides whether a path in order is cheap.
    pub(super) needed: usize,
    /// The most members of a path that is not in order, if there is a choice.
    pub(super) sortable: usize,
    /// With fewer matches than this, the script ends each range that is left at its present last member.
    pub(super) fixes_ends_below: usize,
}

pub(super) enum Reply {
    /// Expired records are in the way. Ask again with `sweeps`, or if that was set, sweep them all first.
    Expired,
    /// The index with this label is not built.
    NotReady(Vec<u8>),
    /// Some records are marked. Reindex them, and ask again.
    Marked,
    /// This member has a variant that the program does not know.
    UnknownVariant(Vec<u8>),
    Chose(Choice),
    Walked(Walked),
}

/// A path, by its position in the plan, and its number of members.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Choice {
    pub(crate) path: usize,
    pub(crate) candidates: usize,
}

pub(super) struct Walked {
    /// The path's position in the plan.
    pub(super) path: usize,
    pub(super) in_order: bool,
    /// Each match's member.
    pub(super) members: Vec<Vec<u8>>,
    /// Their memos, if the members do not say how the matches sort.
    pub(super) memos: Vec<Vec<u8>>,
    /// Their packed fields, if they were wanted and the path is in order or short.
    pub(super) rows: Vec<Vec<u8>>,
    /// Where the script stopped, unless it reached the path's end.
    pub(super) pause: Option<Pause>,
}

pub(super) struct Pause {
    /// The last member that it looked at.
    pub(super) member: Vec<u8>,
    /// The ranges that are left.
    pub(super) rest: Vec<Range>,
    /// The members in those, if it fixed their ends.
    pub(super) ahead: Option<usize>,
    /// What is left of `skip`.
    pub(super) skip: usize,
    pub(super) looked_at: usize,
    /// The offer with the fewest members, if it chose another.
    pub(super) smallest: Option<Choice>,
}

impl Step<'_> {
    pub(super) async fn send(&self, shards: &Shards, shard: usize) -> Result<Reply> {
        let call = shards
            .script(if self.sweeps { &SWEEP_AND_READ } else { &READ }, shard)?
            .arg(&self.plan.packed)
            .arg(self.pack().0);
        self.parse(shards.run(call).await?)
    }

    fn pack(&self) -> Pack {
        fn pack_ranges(out: &mut Pack, ranges: &[Range]) {
            out.list(2 * ranges.len());
            ranges
                .iter()
                .for_each(|(low, high)| _ = out.text(low).text(high));
        }
        let (plan, mut out) = (self.plan, Pack::with_capacity(256));
        out.text(self.want.code()).flag(self.minds_marks);
        pack_ranges(
            &mut out,
            if self.minds_variants {
                &plan.unknown_variants
            } else {
                &[]
            },
        );
        for number in [
            self.skip,
            self.take,
            self.needed,
            self.sortable,
            self.fixes_ends_below,
            plan.budget,
        ] {
            out.number(number as u64);
        }
        out.list(self.offers.len());
        for offer in self.offers {
            let path = &plan.paths[offer.path];
            let serves = &path.serves;
            let sorted = match offer.sequence {
                Sequence::Unsorted => Sorted::No,
                Sequence::ByFirstKey => Sorted::ByFirstKey,
                Sequence::InOrder => Sorted::Yes,
            };
            out.list(6)
                .text(sorted.code())
                .flag(offer.backwards)
                .list(serves.len());
            serves.iter().for_each(|&at| _ = out.number(at as u64 + 1));
            pack_ranges(&mut out, &offer.ranges);
            match path.shared_entry() {
                Some(entry) => out.text(entry),
                None => out.flag(false),
            };
            out.flag(offer.sequence != Sequence::InOrder && !path.has_positions(&plan.order));
        }
        out
    }

    /// The offer that the script means by this number, which counts from 1.
    fn offer(&self, number: usize) -> Result<&Offer> {
        let offer = self.offers.get(number.wrapping_sub(1));
        offer.ok_or_else(|| Error::server("the query script chose no path"))
    }

    fn parse_choice(&self, choice: Value) -> Result<Choice> {
        let (number, candidates) = parse(choice)?;
        Ok(Choice {
            path: self.offer(number)?.path,
            candidates,
        })
    }

    fn parse(&self, (code, body): (String, Value)) -> Result<Reply> {
        let unknown = || Error::server(format!("the query script answered {code:?}"));
        Ok(match Code::from_code(&code).ok_or_else(unknown)? {
            Code::Expired => Reply::Expired,
            Code::NotReady => Reply::NotReady(parse(body)?),
            Code::Marked => Reply::Marked,
            Code::UnknownVariant => Reply::UnknownVariant(parse(body)?),
            Code::Chose => Reply::Chose(self.parse_choice(body)?),
            Code::Walked => {
                let (number, members, memos, rows, pause): (_, _, _, _, Option<Value>) =
                    parse(body)?;
                let offer = self.offer(number)?;
                Reply::Walked(Walked {
                    path: offer.path,
                    in_order: offer.sequence == Sequence::InOrder,
                    members,
                    memos,
                    rows,
                    pause: pause.map(|pause| self.parse_pause(pause)).transpose()?,
                })
            }
        })
    }

    fn parse_pause(&self, pause: Value) -> Result<Pause> {
        let (member, rest, ahead, skip, looked_at, smallest): (_, _, _, _, _, Option<Value>) =
            parse(pause)?;
        let smallest = smallest
            .map(|choice| self.parse_choice(choice))
            .transpose()?;
        Ok(Pause {
            member,
            rest: pairs(rest),
            ahead,
            skip,
            looked_at,
            smallest,
        })
    }
}

fn pairs(items: Vec<Vec<u8>>) -> Vec<(Vec<u8>, Vec<u8>)> {
    let (mut pairs, mut items) = (Vec::with_capacity(items.len() / 2), items.into_iter());
    pairs.extend(std::iter::from_fn(|| Some((items.next()?, items.next()?))));
    pairs
}
