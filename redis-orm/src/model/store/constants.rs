//! The parts of the stored format that scripts see as locals.

use super::keys;
use crate::base::lua::{Constant, codes};
use crate::common::watch;
use crate::model::schema::member::{PAST_MARKS, PAST_VALUES, PRIMARY, STALE_MARK, UNBUILT_MARK};
use crate::model::schema::row::NOT_A_HASH;
use crate::model::schema::spec::{FORMAT, VERSION};
use crate::value::SEPARATOR;

pub(crate) const FORMAT_CONSTANTS: &[Constant] = &[
    Constant::text("FORMAT", FORMAT),
    Constant::text("SCHEMA_KEY", keys::SCHEMA),
    Constant::text("INDEX_KEY", keys::INDEX),
    Constant::text("MEMOS_KEY", keys::MEMOS),
    Constant::text("DEADLINES_KEY", keys::DEADLINES),
    Constant::text("RECORD_KEY", keys::RECORD),
    Constant::text("CLEARING_KEY", keys::CLEARING),
    watch::VERSION_KEY,
    watch::WATCHED,
    Constant::text("VERSION", VERSION),
    Constant::text("DELETING", "@deleting"),
    Constant::text("EXTENDS", super::directory::EXTENDS),
    Constant::text("NOT_A_HASH", NOT_A_HASH),
    Constant::bytes("SEPARATOR", &[SEPARATOR]),
    Constant::bytes("PRIMARY", &PRIMARY),
    Constant::number("LABEL_SIZE", PRIMARY.len() as u64),
    Constant::bytes("STALE_MARK", STALE_MARK),
    Constant::bytes("UNBUILT_MARK", UNBUILT_MARK),
    Constant::bytes("PAST_VALUES", PAST_VALUES),
    Constant::bytes("PAST_MARKS", PAST_MARKS),
];

codes! {
    /// How far an index is built, as the registry stores it.
    pub(crate) enum IndexState {
        /// Some records may have no entry yet.
        Building as BUILDING = "building",
        /// Every record has an entry or a mark. A constraint already binds programs that lack it.
        Closing as CLOSING = "closing",
        /// Queries can use it.
        Ready as READY = "ready",
        /// Its entries are being removed.
        Dropping as DROPPING = "dropping",
    }
}
