//! Listing and operating schedules, which needs none of the workflows' types.

use tracing::{Instrument, debug_span};

use super::run::Run;
use crate::base::key::{escape, unescape_text};
use crate::base::page::check_page_size;
use crate::workflow::store::{ScheduleControl, Store, StoredSchedule};
use crate::workflow::types::{ScheduleInfo, limits};
use crate::{Cursor, Db, Error, Page, Result};

impl Db {
    /// The schedules of this scope.
    pub fn schedules(&self) -> Schedules {
        Schedules { db: self.clone() }
    }
}

/// Lists and operates the schedules of one scope. A call that names a schedule which is not there gives `NotFound`.
#[derive(Debug, Clone)]
pub struct Schedules {
    db: Db,
}

impl Schedules {
    /// All of them, by name.
    pub async fn list(&self) -> Result<Vec<ScheduleInfo>> {
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let page = self.page(after, limits::PAGE).await?;
            all.extend(page.rows);
            after = page.next;
            if after.is_none() {
                return Ok(all);
            }
        }
    }

    /// Up to `limit` of them, which is at most 500. `after` is an earlier page's `next`, or `None::<String>` for the first page.
    pub async fn page(&self, after: impl Cursor, limit: usize) -> Result<Page<ScheduleInfo>> {
        let after = unescape_text(after.text().unwrap_or_default());
        async {
            check_page_size(limit, limits::PAGE)?;
            let (rows, last) = Store::open(&self.db)
                .await?
                .schedules(&after, limit)
                .await?;
            Ok(Page {
                rows,
                next: last.as_deref().map(escape),
            })
        }
        .instrument(debug_span!("schedules.page"))
        .await
    }

    /// The one with this name.
    pub async fn get(&self, name: &str) -> Result<ScheduleInfo> {
        Ok(self.find(name).await?.1.info)
    }

    /// Once this returns, no tick starts a run until [`unpause`](Self::unpause), even if the schedule is stored again.
    pub async fn pause(&self, name: &str) -> Result<()> {
        self.control(name, ScheduleControl::Pause).await
    }

    /// Lets it fire again from its next tick. The ticks that fell in the pause do not run.
    pub async fn unpause(&self, name: &str) -> Result<()> {
        self.control(name, ScheduleControl::Unpause).await
    }

    /// Removes it, and leaves its runs. A worker whose code declares it in an attribute stores it again.
    pub async fn remove(&self, name: &str) -> Result<()> {
        self.control(name, ScheduleControl::Remove).await
    }

    /// Starts a run of it now, even if it is paused, and leaves its ticks as they are. Unless the schedule has
    /// `overlap`, this is refused while its last run has not ended.
    pub async fn run_now(&self, name: &str) -> Result<Run> {
        async {
            let (store, schedule) = self.find(name).await?;
            let definition = store.definition_for(&schedule).await?;
            // If a new input turns out to be required, the caller sees the run fail.
            schedule.check(&definition.graph, |_| true)?;
            let id = store.run_now(&schedule, &definition).await?;
            Ok(Run::new(store, id, definition).created())
        }
        .instrument(debug_span!("schedules.run_now"))
        .await
    }

    async fn find(&self, name: &str) -> Result<(Store, StoredSchedule)> {
        let store = Store::open(&self.db).await?;
        let (_, schedule) = store.read_schedule(name).await?;
        Ok((
            store,
            schedule.ok_or_else(|| Error::not_found("schedule", name))?,
        ))
    }

    async fn control(&self, name: &str, control: ScheduleControl) -> Result<()> {
        async {
            let found = Store::open(&self.db)
                .await?
                .control_schedule(name, control, "")
                .await?;
            found
                .then_some(())
                .ok_or_else(|| Error::not_found("schedule", name))
        }
        .instrument(debug_span!("schedules", action = control.code()))
        .await
    }
}
