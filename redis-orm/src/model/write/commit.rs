//! The call to `commit.lua`.

use super::op::Kind;
use super::referrers::Obstacle;
use super::section::Section;
use crate::base::lua::{Constant, codes};
use crate::conn::{Lifetime, Script, script};
use crate::model::schema::limits;
use crate::model::schema::relation::Rule;
use crate::model::store::constants::{FORMAT_CONSTANTS, IndexState};
use crate::model::store::keys::SCHEMA;
use crate::{Error, Result};

const FILE: &str = "model/write/commit.lua";
const CONSTANTS: &[&[Constant]] = &[
    FORMAT_CONSTANTS,
    IndexState::CONSTANTS,
    Kind::CONSTANTS,
    Rule::CONSTANTS,
    Obstacle::CONSTANTS,
    Mode::CONSTANTS,
    Code::CONSTANTS,
    &[
        Constant::number("WIDE_MEMO", limits::WIDE_MEMO as u64),
        Constant::number("MOST_OLD_BYTES", limits::RECORD as u64),
        Constant::number("MOST_OLD_ENTRIES", limits::TRANSACTION_OLD_ENTRIES as u64),
    ],
];

// It is one file with three sets of flags, since a full server must still delete and check.
script! {
    static STORE = Script::writes(FILE).deriving_keys().with(CONSTANTS);
    static DELETE = Script::frees(FILE).deriving_keys().with(CONSTANTS);
    static CHECK = Script::tidies(FILE).deriving_keys().with(CONSTANTS);
}

codes! {
    /// Which of a call's ops are applied.
    pub(crate) enum Mode {
        /// Those that pass their checks.
        Each as EACH = "each",
        /// All, if all pass.
        All as ALL = "all",
        /// None: they are only checked.
        Check as CHECK_ONLY = "check",
    }
}

codes! {
    /// What a note in the reply says. See [`Reply`] and [`Note`].
    pub(super) enum Code {
        Describe as DESCRIBE = "describe",
        Layout as OTHER_LAYOUT = "layout",
        Removed as REMOVED = "removed",
        Listing as LISTING = "listing",
        Cascaded as CASCADED = "cascaded",
        Dangling as DANGLING = "dangling",
        Exists as EXISTS = "exists",
        Missing as MISSING = "missing",
        Conflict as CONFLICT = "conflict",
        WrongType as WRONG_TYPE = "type",
        Taken as TAKEN = "taken",
        NotReady as NOT_READY = "unready",
        LacksConstraint as LACKS_CONSTRAINT = "lacks",
        ManyBytes as MANY_BYTES = "bytes",
        ManyEntries as MANY_ENTRIES = "entries",
    }
}

/// Checks ops, and applies them.
pub(super) struct Commit<'a> {
    pub(super) mode: Mode,
    /// There is at least one, and they share a cluster slot.
    pub(super) sections: &'a [Section<'a>],
    /// Whether to send the descriptions of the indexes, which a shard needs in order to register them.
    pub(super) describes: bool,
    /// What [`Outbox::arguments`](crate::common::outbox::Outbox::arguments) gave, or nothing.
    pub(super) letters: &'a [&'a [u8]],
}

/// An op is given by its position among those of all the sections.
pub(super) enum Reply {
    /// Nothing was done, since a shard has indexes to register.
    NeedsDescriptions,
    /// Nothing was done, since this op's table is stored in this other layout.
    OtherLayout(usize, String),
    /// What there is to say about some of the ops. The others passed their checks.
    Notes(Vec<(usize, Note)>),
}

pub(super) enum Note {
    /// It replaced the record with this id.
    Removed(String),
    /// How long its table lasts has changed, which the directory has yet to be told.
    Listing(String),
    /// Referrers were removed from the table with this escaped name.
    Cascaded {
        table: String,
        listing: String,
    },
    Refused(Refusal),
}

/// Why an op was refused.
pub(super) enum Refusal {
    /// The relation with this label would refer to a `target` that may not be referred to.
    Dangling {
        label: String,
        target: String,
    },
    /// Other records keep it from going.
    Needed {
        obstacle: Obstacle,
        table: String,
        referrer: String,
    },
    Exists,
    Missing,
    Conflict,
    /// The record's key is not a hash.
    WrongType,
    /// The `holder` has the same value in a unique index.
    Taken {
        label: String,
        holder: String,
    },
    /// The unique index is not built.
    NotReady {
        label: String,
    },
    /// It could break the constraint with this name, which the writer does not declare.
    LacksConstraint(String),
    /// The records of a transaction have this many bytes of index entries already.
    ManyBytes(usize),
    /// They have this many index entries already.
    ManyEntries(usize),
}

impl Commit<'_> {
    pub(super) async fn send(self) -> Result<Reply> {
        let Self {
            mode,
            sections,
            describes,
            letters,
        } = self;
        let stores =
            mode != Mode::Check && (sections.iter().any(Section::stores) || !letters.is_empty());
        let script = match mode {
            Mode::Check => &CHECK,
            _ if stores => &STORE,
            _ => &DELETE,
        };
        let keys = sections
            .iter()
            .map(|section| section.engine.shards.keys.key(section.shard, SCHEMA));
        let mut call = sections[0]
            .engine
            .shards
            .redis()?
            .script(script, keys)
            .arg(mode.code());
        for section in sections {
            section.push_to(&mut call, mode == Mode::Each, describes)?;
        }
        call.push(letters);
        if stores {
            call = call.durable(match sections.iter().any(Section::expires) {
                true => Lifetime::Limited,
                false => Lifetime::Unlimited,
            });
        }
        let reply = call.run().await;
        for section in sections {
            section.engine.shards.note_write(section.shard);
        }
        Reply::parse(reply?)
    }
}

impl Reply {
    fn parse(reply: Vec<(usize, String, String, String)>) -> Result<Self> {
        let mut notes = Vec::with_capacity(reply.len());
        for (at, code, detail, holder) in reply {
            if let Some(obstacle) = Obstacle::from_code(&code) {
                notes.push((
                    at,
                    Note::Refused(Refusal::Needed {
                        obstacle,
                        table: detail,
                        referrer: holder,
                    }),
                ));
                continue;
            }
            let unknown = || Error::server(format!("the write script answered {code:?}"));
            let size = || detail.parse().map_err(Error::server);
            let refusal = match Code::from_code(&code).ok_or_else(unknown)? {
                Code::Describe => return Ok(Self::NeedsDescriptions),
                Code::Layout => return Ok(Self::OtherLayout(at, detail)),
                code @ (Code::Removed | Code::Listing) => {
                    let note = if code == Code::Removed {
                        Note::Removed
                    } else {
                        Note::Listing
                    };
                    notes.push((at, note(detail)));
                    continue;
                }
                Code::Cascaded => {
                    notes.push((
                        at,
                        Note::Cascaded {
                            table: detail,
                            listing: holder,
                        },
                    ));
                    continue;
                }
                Code::Dangling => Refusal::Dangling {
                    label: detail,
                    target: holder,
                },
                Code::Exists => Refusal::Exists,
                Code::Missing => Refusal::Missing,
                Code::Conflict => Refusal::Conflict,
                Code::WrongType => Refusal::WrongType,
                Code::Taken => Refusal::Taken {
                    label: detail,
                    holder,
                },
                Code::NotReady => Refusal::NotReady { label: detail },
                Code::LacksConstraint => Refusal::LacksConstraint(detail),
                Code::ManyBytes => Refusal::ManyBytes(size()?),
                Code::ManyEntries => Refusal::ManyEntries(size()?),
            };
            notes.push((at, Note::Refused(refusal)));
        }
        Ok(Self::Notes(notes))
    }
}
