//! Reading the packed fields that the scripts write.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::graph::FINGERPRINT_LEN;
use super::store::{FIELDS, Store, not_found};
use super::{AttemptError, Progress, RunId, RunStatus, limits};
use crate::conn::Script;
use crate::{Error, Result};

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

    /// Zero is no time.
    fn time(&mut self) -> Result<Option<SystemTime>> {
        let millis = self.number()? as u64;
        Ok((millis > 0).then(|| time(millis)))
    }
}

pub(super) fn damaged() -> Error {
    Error::server("a stored run is damaged")
}

/// The time that many milliseconds after the epoch, kept within what RFC 3339 can write.
pub(super) fn time(millis: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(millis.min(limits::LATEST))
}

pub(super) struct Header {
    pub(super) status: RunStatus,
    pub(super) fingerprint: String,
    pub(super) started_at: Option<SystemTime>,
    pub(super) ended_at: Option<SystemTime>,
    pub(super) expires_at: Option<SystemTime>,
}

impl Header {
    fn read(bytes: &[u8]) -> Result<Self> {
        let mut packed = Packed(bytes);
        let status = RunStatus::from_code(&packed.take::<1>()?)?;
        let fingerprint = String::from_utf8_lossy(&packed.take::<FINGERPRINT_LEN>()?).into_owned();
        let _counters_and_flags = packed.take::<8>()?;
        let (started_at, ended_at, _ttl) = (packed.time()?, packed.time()?, packed.number()?);
        Ok(Self {
            status,
            fingerprint,
            started_at,
            ended_at,
            expires_at: packed.time()?,
        })
    }
}

/// Where a job or an item stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Queued,
    Delayed,
    Running,
    FannedOut,
    Succeeded,
    Failed,
    Skipped,
}

pub(super) struct Record {
    pub(super) stage: Stage,
    pub(super) attempts: u32,
    pub(super) started_at: Option<SystemTime>,
    /// When it is due, or when it ended.
    pub(super) time: Option<SystemTime>,
}

impl Record {
    pub(super) fn read(bytes: &[u8]) -> Result<Self> {
        let mut packed = Packed(bytes);
        let stage = match &packed.take()? {
            b"P" => Stage::Queued,
            b"D" => Stage::Delayed,
            b"R" => Stage::Running,
            b"X" => Stage::FannedOut,
            b"S" => Stage::Succeeded,
            b"F" => Stage::Failed,
            b"K" => Stage::Skipped,
            _ => return Err(damaged()),
        };
        let (attempts, _deaths) = (packed.count()?, packed.take::<1>()?);
        Ok(Self {
            stage,
            attempts,
            started_at: packed.time()?,
            time: packed.time()?,
        })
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
pub(super) fn fan(bytes: &[u8]) -> Result<Progress> {
    let mut packed = Packed(bytes);
    let (total, _cursor) = (packed.count()?, packed.count()?);
    Ok(Progress::new(
        Some(total.into()),
        packed.count()?.into(),
        packed.count()?.into(),
    ))
}

pub(super) fn errors(json: Option<&[u8]>) -> Result<Vec<AttemptError>> {
    let rows: Vec<(u32, u64, String)> =
        serde_json::from_slice(json.unwrap_or(b"[]")).map_err(|_| damaged())?;
    let error = |(attempt, at, message)| AttemptError {
        attempt,
        at: time(at),
        message,
    };
    Ok(rows.into_iter().map(error).collect())
}

/// A field's value, if it has one.
pub(super) type Field = Option<Vec<u8>>;

/// Some fields of a run, read at one instant.
pub(super) struct Snapshot {
    pub(super) now: SystemTime,
    pub(super) header: Header,
    pub(super) fields: Vec<Field>,
}

impl Store {
    pub(super) async fn snapshot(&self, id: RunId, fields: &[String]) -> Result<Snapshot> {
        self.snapshot_by(&FIELDS, id, fields).await
    }

    pub(super) async fn snapshot_by(
        &self,
        script: &'static Script,
        id: RunId,
        fields: &[String],
    ) -> Result<Snapshot> {
        let reply: Option<(u64, Vec<u8>, Vec<Field>)> =
            self.read(self.on_run(script, id).arg(fields)).await?;
        let (now, header, fields) = reply.ok_or_else(|| not_found("run", id))?;
        Ok(Snapshot {
            now: time(now),
            header: Header::read(&header)?,
            fields,
        })
    }
}
