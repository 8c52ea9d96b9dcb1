//! The packed values that the scripts write in a run, and their layouts in Lua.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::lane::read_priority;
use crate::base::lua::{Constant, codes};
use crate::workflow::define::FINGERPRINT_LEN;
use crate::workflow::types::time::from_millis;
use crate::workflow::types::{AttemptError, Occurrence, Progress, RunId, RunStatus};
use crate::{Error, Result};

/// The formats that the scripts give to `struct.pack`, and the sizes of the results. The readers
/// below take the same values in the same order.
pub(super) const LAYOUTS: &[Constant] = &[
    Constant::text("HEADER", "<c1c12HHBBBBdddd"),
    Constant::number("HEADER_SIZE", 53),
    Constant::text("RECORD", "<c1I4Bdd"),
    Constant::number("RECORD_SIZE", 22),
    // The record of a running task, which ends with its claim's token.
    Constant::text("HELD", "<c1I4Bddc12"),
    Constant::number("HELD_SIZE", 34),
    // An entry of a list: its attempt, its time, and its task up to a zero byte.
    Constant::text("ENTRY", "<I4ds"),
    Constant::text("ENTRY_HEAD", "<I4d"),
    Constant::text("FAN_OUT", "<I4I4I4I4"),
    Constant::number("FAN_OUT_SIZE", 16),
    Constant::text("STEPS", "<ddd"),
];

pub(super) const STATUSES: &[Constant] = &[
    Constant::text("RUN_PREPARED", status_code(RunStatus::Prepared)),
    Constant::text("RUN_RUNNING", status_code(RunStatus::Running)),
    Constant::text("RUN_FINISHED", status_code(RunStatus::Finished)),
    Constant::text("RUN_FAILED", status_code(RunStatus::Failed)),
    Constant::text("RUN_STOPPED", status_code(RunStatus::Stopped)),
];

/// A status as it is stored, in a run's header and in the names of indexes.
pub(super) const fn status_code(status: RunStatus) -> &'static str {
    match status {
        RunStatus::Prepared => "p",
        RunStatus::Running => "r",
        RunStatus::Finished => "d",
        RunStatus::Failed => "f",
        RunStatus::Stopped => "s",
    }
}

pub(super) fn status(code: &[u8]) -> Result<RunStatus> {
    let mut statuses = RunStatus::ALL.into_iter();
    let found = statuses.find(|&status| status_code(status).as_bytes() == code);
    found.ok_or_else(damaged)
}

/// Little-endian values, one after another.
struct Packed<'a>(&'a [u8]);

impl Packed<'_> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (first, rest) = self.0.split_first_chunk().ok_or_else(damaged)?;
        self.0 = rest;
        Ok(*first)
    }

    fn count(&mut self) -> Result<u32> {
        self.take().map(u32::from_le_bytes)
    }

    fn number(&mut self) -> Result<f64> {
        self.take().map(f64::from_le_bytes)
    }

    /// A time, of which 0 means none.
    fn time(&mut self) -> Result<Option<SystemTime>> {
        let millis = self.number()? as u64;
        Ok((millis > 0).then(|| from_millis(millis)))
    }
}

pub(crate) fn damaged() -> Error {
    Error::server("a stored run is damaged")
}

/// What is stored of a run as a whole.
pub(super) struct Header {
    pub(super) status: RunStatus,
    pub(super) fingerprint: String,
    pub(super) started_at: Option<SystemTime>,
    pub(super) ended_at: Option<SystemTime>,
    pub(super) expires_at: Option<SystemTime>,
    pub(super) priority: i8,
}

impl Header {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        let mut packed = Packed(bytes);
        let status = status(&packed.take::<1>()?)?;
        let fingerprint = String::from_utf8_lossy(&packed.take::<FINGERPRINT_LEN>()?).into_owned();
        let _counters_and_flags = packed.take::<8>()?;
        let (started_at, ended_at, _ttl) = (packed.time()?, packed.time()?, packed.number()?);
        Ok(Self {
            status,
            fingerprint,
            started_at,
            ended_at,
            expires_at: packed.time()?,
            priority: str::from_utf8(packed.0)
                .ok()
                .and_then(read_priority)
                .ok_or_else(damaged)?,
        })
    }
}

codes! {
    /// Where a task stands. One that has no record is waiting for other jobs.
    pub(super) enum TaskState {
        Queued as TASK_QUEUED = "P",
        Delayed as TASK_DELAYED = "D",
        /// It waits for a limit.
        Parked as TASK_PARKED = "W",
        Running as TASK_RUNNING = "R",
        /// It waits for a signal or a child.
        Awaiting as TASK_AWAITING = "A",
        /// Its items are stored, and some have not ended.
        FannedOut as TASK_FANNED_OUT = "X",
        Succeeded as TASK_SUCCEEDED = "S",
        Failed as TASK_FAILED = "F",
        Skipped as TASK_SKIPPED = "K",
        TimedOut as TASK_TIMED_OUT = "T",
    }
}

/// What is stored of one task.
pub(super) struct Record {
    pub(super) state: TaskState,
    pub(super) attempts: u32,
    pub(super) started_at: Option<SystemTime>,
    /// When it is due, or when it ended.
    pub(super) time: Option<SystemTime>,
}

impl Record {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        let mut packed = Packed(bytes);
        let state = TaskState::from_code(packed.take::<1>()?).ok_or_else(damaged)?;
        let (attempts, _deaths) = (packed.count()?, packed.take::<1>()?);
        Ok(Self {
            state,
            attempts,
            started_at: packed.time()?,
            time: packed.time()?,
        })
    }
}

/// An entry with which a task is claimed.
pub(super) struct Entry<'a> {
    /// The number of this attempt, from 1.
    pub(super) attempt: u32,
    /// When the task became ready, unless that was in the call that claimed it, or is not known.
    pub(super) ready_at: Option<SystemTime>,
    /// The task's name and then the values, parted by zero bytes, which JSON never has.
    text: &'a [u8],
}

impl<'a> Entry<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Result<Self> {
        let mut packed = Packed(bytes);
        let (attempt, micros) = (packed.count()?, packed.number()?);
        let text = packed.0;
        let ready_at = (micros > 1.0)
            .then(|| UNIX_EPOCH.checked_add(Duration::from_micros(micros as u64)))
            .flatten();
        Ok(Self {
            attempt,
            ready_at,
            text,
        })
    }

    /// The task's name, and then each value. One that was left out is empty.
    pub(super) fn parts(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.text.split(|&byte| byte == 0)
    }
}

/// The counts of a job's tracked steps.
pub(super) fn steps(bytes: &[u8]) -> Result<Progress> {
    let mut packed = Packed(bytes);
    let total = Some(packed.number()?).filter(|total| *total >= 0.0);
    Ok(Progress::new(
        total.map(|total| total as u64),
        packed.number()? as u64,
        packed.number()? as u64,
    ))
}

/// The counts of a fan-out's items.
pub(super) fn fan_out(bytes: &[u8]) -> Result<Progress> {
    let mut packed = Packed(bytes);
    let (total, _cursor) = (packed.count()?, packed.count()?);
    Ok(Progress::new(
        Some(total.into()),
        packed.count()?.into(),
        packed.count()?.into(),
    ))
}

/// A task's last errors, oldest first.
pub(super) fn errors(json: Option<&[u8]>) -> Result<Vec<AttemptError>> {
    let rows: Vec<(u32, u64, String)> =
        serde_json::from_slice(json.unwrap_or(b"[]")).map_err(|_| damaged())?;
    let error = |(attempt, at, message)| AttemptError {
        attempt,
        at: from_millis(at),
        message,
    };
    Ok(rows.into_iter().map(error).collect())
}

/// An [`Occurrence`]'s fields in order, as they are stored in JSON.
type StoredOccurrence = (String, Option<String>, Option<usize>, String, u64);

pub(super) fn occurrence(json: &str) -> Result<Occurrence> {
    let (step, item, position, message, at): StoredOccurrence =
        serde_json::from_str(json).map_err(|_| damaged())?;
    Ok(Occurrence {
        step,
        item,
        position,
        message,
        at: from_millis(at),
    })
}

pub(super) fn occurrence_json(occurrence: &Occurrence) -> Vec<u8> {
    let Occurrence {
        step,
        item,
        position,
        message,
        at,
    } = occurrence;
    let at = at
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis();
    serde_json::to_vec(&(step, item, position, message, at)).expect("an occurrence is plain data")
}

/// The run whose id begins a field, such as a child's parent or a task's child.
pub(super) fn run_id(field: &Field) -> Option<RunId> {
    let text = field.as_deref()?.get(..RunId::LEN)?;
    str::from_utf8(text).ok()?.parse().ok()
}

/// A field's value, if it has one.
pub(crate) type Field = Option<Vec<u8>>;
