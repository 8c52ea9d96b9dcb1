//! Working out when a schedule fires. Times are milliseconds since the epoch.

#[cfg(feature = "cron")]
mod calendar;

use crate::workflow::types::Recurrence;
use crate::workflow::types::time::LATEST;
use crate::{Error, Result};

/// A [`Recurrence`] that has been checked.
pub(crate) enum Ticks {
    Every(u64),
    #[cfg(feature = "cron")]
    Cron(Box<calendar::Calendar>),
}

/// A tick that is due, and the one that follows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tick {
    pub(crate) at: u64,
    pub(crate) next: u64,
}

fn refused(reason: impl Into<String>) -> Error {
    Error::Refused {
        reason: reason.into(),
    }
}

impl Ticks {
    pub(crate) fn of(recurrence: &Recurrence) -> Result<Self> {
        match recurrence {
            Recurrence::Every { period_ms: 0 } => {
                Err(refused("a schedule's period must be longer than zero"))
            }
            Recurrence::Every { period_ms } => Ok(Self::Every(*period_ms)),
            #[cfg(feature = "cron")]
            Recurrence::Cron { expression, zone } => Ok(Self::Cron(Box::new(
                calendar::Calendar::new(expression, zone)?,
            ))),
            #[cfg(not(feature = "cron"))]
            Recurrence::Cron { .. } => Err(refused(
                "a worker lacks the feature `cron` of redis-orm, which this schedule needs",
            )),
        }
    }

    /// The first tick after `time`. Those of `every` are counted from there.
    pub(crate) fn after(&self, time: u64) -> Result<u64> {
        let tick = match self {
            Self::Every(period) => time.checked_add(*period),
            #[cfg(feature = "cron")]
            Self::Cron(calendar) => calendar.after(time),
        };
        let tick = tick.filter(|&tick| tick <= LATEST);
        tick.ok_or_else(|| {
            refused("this schedule never fires; check its period, or its day and month")
        })
    }

    /// The latest tick that is due at `now`, given the first that is.
    pub(crate) fn latest(&self, first: u64, now: u64) -> Result<Tick> {
        let mut at = match self {
            Self::Every(period) => first + now.saturating_sub(first) / period * period,
            #[cfg(feature = "cron")]
            Self::Cron(calendar) => calendar.up_to(now).map_or(first, |at| at.max(first)),
        };
        loop {
            match self.after(at)? {
                next if next > now => return Ok(Tick { at, next }),
                next => at = next,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_keeps_its_phase_however_late_a_worker_is() {
        let ticks = Ticks::Every(30);
        for (now, at) in [(107, 107), (136, 107), (137, 137), (3_000_120, 3_000_107)] {
            assert_eq!(ticks.latest(107, now).unwrap(), Tick { at, next: at + 30 });
        }
    }
}
