//! Storing a schedule.

use std::fmt::{self, Display};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tracing::{Instrument, debug_span};

use crate::workflow::define::{Declaration, NewRun, Ticks, Workflow};
use crate::workflow::store::{NewSchedule, Store};
use crate::workflow::types::time::millis;
use crate::workflow::types::{Recurrence, ScheduleInfo};
use crate::{Cause, Db, Error, Result};

impl Db {
    /// Starts a run with these inputs at each tick of a schedule. Give the [`Schedule`] its times, and await it.
    ///
    /// It replaces any schedule of this scope with the same name, so each process may call it as it starts.
    pub fn schedule<W: Workflow>(&self, name: impl Display, inputs: W) -> Schedule {
        Schedule {
            db: self.clone(),
            name: name.to_string(),
            run: Declaration::of::<W>(self)
                .and_then(|declaration| Ok((declaration, NewRun::of(&inputs)?))),
            every: None,
            cron: None,
            zone: None,
            overlap: false,
        }
    }
}

/// A schedule that is stored once it is awaited, which gives its [`ScheduleInfo`].
///
/// ```no_run
/// # use redis_orm::prelude::*;
/// # use std::time::Duration;
/// #[job]
/// async fn poll(feed: String) -> JobResult {
///     Ok(())
/// }
///
/// # async fn example(db: Db) -> redis_orm::Result<()> {
/// db.schedule("news", Poll { feed: "news".into() }).every(Duration::from_secs(30)).await?;
/// # Ok(()) }
/// ```
#[must_use = "nothing is stored until this is awaited"]
pub struct Schedule {
    db: Db,
    name: String,
    run: Result<(&'static Declaration, NewRun)>,
    every: Option<Duration>,
    cron: Option<String>,
    zone: Option<String>,
    overlap: bool,
}

impl Schedule {
    /// Fires at this interval, counted from when the schedule is first stored with it.
    pub fn every(mut self, period: Duration) -> Self {
        self.every = Some(period);
        self
    }

    /// Fires when a cron expression matches: minute, hour, day, month and weekday, as in `"0 7 * * MON-FRI"`.
    /// With six fields, the first is the second.
    #[cfg(feature = "cron")]
    pub fn cron(mut self, expression: impl Into<String>) -> Self {
        self.cron = Some(expression.into());
        self
    }

    /// The IANA name of the time zone of [`cron`](Self::cron), such as `"Europe/Oslo"`. The default is UTC.
    #[cfg(feature = "cron")]
    pub fn zone(mut self, zone: impl Into<String>) -> Self {
        self.zone = Some(zone.into());
        self
    }

    /// A tick starts a run even if the last has not ended. By default such a tick is skipped.
    pub fn overlap(mut self) -> Self {
        self.overlap = true;
        self
    }

    fn recurrence(&self) -> Result<Recurrence> {
        let reason = match (self.every, self.cron.clone(), self.zone.clone()) {
            (Some(period), None, None) => {
                return Ok(Recurrence::Every {
                    period_ms: millis(period),
                });
            }
            (None, Some(expression), zone) => {
                let zone = zone.unwrap_or_else(|| "UTC".to_owned());
                return Ok(Recurrence::Cron { expression, zone });
            }
            (None, None, _) => "a schedule needs its times; call `every` or `cron`",
            (Some(_), Some(_), _) => "a schedule has `cron` or `every`; keep one",
            (Some(_), None, Some(_)) => {
                "`zone` says where a `cron` expression is read; `every` takes none"
            }
        };
        Err(Error::Refused {
            reason: reason.to_owned(),
        })
    }

    async fn store(self) -> Result<ScheduleInfo> {
        let (recurrence, (declaration, run)) = (self.recurrence()?, self.run?);
        // The times often come from a user, so a mistake in them is told apart from a refusal.
        let name = self.name.clone();
        let invalid = |error: Error| Error::Invalid {
            model: "schedule".to_owned(),
            id: name.clone(),
            field: None,
            source: Cause::new(error),
        };
        let ticks = Ticks::of(&recurrence).map_err(invalid)?;
        let definition = &declaration.definition;
        let schedule = NewSchedule::new(self.name, definition, run, recurrence, self.overlap)?;
        let store = Store::open(&self.db).await?;
        let (now, _) = store
            .read_schedules(store.partition_of_schedule(&schedule.name), &[])
            .await?;
        let first = ticks.after(now).map_err(invalid)?;
        Ok(store.put_schedule(&schedule, definition, first).await?.info)
    }
}

impl IntoFuture for Schedule {
    type Output = Result<ScheduleInfo>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.store().instrument(debug_span!("schedule")))
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedule")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}
