//! Runs' ids.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use ulid::{ULID_LEN, Ulid};

use crate::Error;
use crate::base::token;
use crate::value::parse_ulid;

/// The bits after the millisecond that keep the ids of one process in order.
const SEQUENCE_BITS: u32 = 14;

/// The bit above the partition, which is set if the run's inputs have notes.
const NOTES_BIT: u128 = 1 << 8;

/// A run's id: a ULID, so ids sort by the time that their runs were created.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(Ulid);

impl RunId {
    pub(crate) const LEN: usize = ULID_LEN;

    /// A new id, whose last byte is its partition.
    pub(crate) fn generate(partition: u8) -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let now = Self::first_at(SystemTime::now()).0.timestamp_ms() << SEQUENCE_BITS;
        LAST.fetch_max(now, Ordering::Relaxed);
        let tick = u128::from(LAST.fetch_add(1, Ordering::Relaxed));
        let random = u128::from(token::number() >> 7);
        Self(Ulid(
            tick << (80 - SEQUENCE_BITS) | random << 9 | u128::from(partition),
        ))
    }

    /// This new id, for a run whose inputs have notes or not.
    pub(crate) fn with_notes(self, has_notes: bool) -> Self {
        Self(Ulid(self.0.0 | if has_notes { NOTES_BIT } else { 0 }))
    }

    /// Whether the run's inputs may have notes. In the ids of format 1 the bit is random.
    pub(crate) fn may_have_notes(self) -> bool {
        self.0.0 & NOTES_BIT != 0
    }

    /// The lowest id that a run created at `time` can have.
    pub(crate) fn first_at(time: SystemTime) -> Self {
        let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(Ulid(millis.as_millis().min((1 << 48) - 1) << 80))
    }

    /// The lowest id that is higher.
    pub(crate) fn next(self) -> Self {
        Self(Ulid(self.0.0.saturating_add(1)))
    }

    pub(crate) fn in_partition(self, partition: u8) -> Self {
        Self(Ulid(self.0.0 & !0xFF | u128::from(partition)))
    }

    pub(crate) fn partition(self) -> u8 {
        self.0.0 as u8
    }

    pub(crate) fn text(self, buffer: &mut [u8; ULID_LEN]) -> &str {
        self.0.array_to_str(buffer)
    }

    /// When the run was created, by the clock of the process that created it.
    pub fn created_at(self) -> SystemTime {
        self.0.datetime()
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.text(&mut [0; ULID_LEN]))
    }
}

impl fmt::Debug for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for RunId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse_ulid(text).map(Self).ok_or_else(|| Error::Parse {
            expected: "run id".to_owned(),
            text: text.to_owned(),
        })
    }
}

impl Serialize for RunId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for RunId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}
