//! The runs that a filter matches, and acting on all of them, for the dashboard and the command.

use std::fmt;
use std::time::{Duration, SystemTime};

use redis_orm::{Db, Result, RunLink, RunStatus, ScopedRuns};
use serde::Deserialize;

use crate::wording::counted;

/// A filter of runs.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The stored name of their workflow.
    pub workflow: Option<String>,
    /// Their status.
    pub status: Option<RunStatus>,
    /// An entity that they are tied to.
    pub link: Option<RunLink>,
    /// Whether the scopes inside are searched too.
    pub all_scopes: bool,
    /// Only those created before this time.
    pub until: Option<SystemTime>,
}

impl Selection {
    /// Leaves out the runs that are created from now on.
    pub fn so_far(self) -> Self {
        // Runs' ids have whole milliseconds, and those of this one count.
        let until = Some(SystemTime::now() + Duration::from_millis(1));
        Self { until, ..self }
    }

    /// The query for these runs.
    pub async fn runs(&self, db: &Db) -> Result<ScopedRuns> {
        let mut runs = db.workflows().runs();
        if let Some(name) = &self.workflow {
            if !self.all_scopes {
                db.workflows().get(name).await?;
            }
            runs = runs.workflow(name);
        }
        if let Some(status) = self.status {
            runs = runs.status(status);
        }
        if let Some(link) = &self.link {
            runs = runs.link(&link.label, &link.id);
        }
        if let Some(until) = self.until {
            runs = runs.until(until);
        }
        match self.all_scopes {
            true => runs.with_scopes().await,
            false => Ok(runs.into()),
        }
    }

    /// Those of the runs that `action` would change.
    pub async fn batch(&self, db: &Db, action: Action) -> Result<Batch> {
        let runs = self.runs(db).await?;
        let parts = match Vec::from_iter(self.statuses(action)) {
            statuses if statuses == RunStatus::ALL => vec![runs],
            statuses => Vec::from_iter(statuses.iter().map(|status| runs.clone().status(*status))),
        };
        Ok(Batch { action, parts })
    }

    /// The statuses that match and that `action` changes.
    pub fn statuses(&self, action: Action) -> impl Iterator<Item = RunStatus> + use<> {
        let only = self.status;
        let wanted = move |status: &RunStatus| only.is_none_or(|only| only == *status);
        (RunStatus::ALL.into_iter().filter(wanted)).filter(move |status| action.changes(*status))
    }

    /// The question to ask before `action` is done to `count` of the runs.
    pub fn question(&self, action: Action, count: u64) -> String {
        let statuses = Vec::from_iter(self.statuses(action).map(|status| status.to_string()));
        let mut question = match statuses.len() {
            1 | 2 => format!(
                "{action} {}",
                counted(count, &(statuses.join(" or ") + " run"))
            ),
            _ => format!("{action} {}", counted(count, "run")),
        };
        question.extend(self.workflow.iter().map(|name| format!(" of {name}")));
        question.extend(self.link.iter().map(|link| format!(" for {link}")));
        if self.all_scopes {
            question += ", here and in every scope inside";
        }
        question
    }
}

/// What can be done to many runs at once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Action {
    /// Runs their failed and stopped jobs again.
    Resume,
    /// Stops them, and their children.
    Stop,
    /// Deletes them, and their children.
    Delete,
}

impl Action {
    /// Every action.
    pub const ALL: [Self; 3] = [Self::Resume, Self::Stop, Self::Delete];

    fn changes(self, status: RunStatus) -> bool {
        match self {
            Self::Resume => matches!(status, RunStatus::Failed | RunStatus::Stopped),
            Self::Stop => !status.has_ended(),
            Self::Delete => true,
        }
    }

    /// What else follows from it, to be said before it is confirmed.
    pub fn consequence(self) -> &'static str {
        match self {
            Self::Resume => "Their failed and stopped jobs run again.",
            Self::Stop => "Their running jobs are signalled, and their children are stopped too.",
            Self::Delete => "Their children are deleted too. This cannot be undone.",
        }
    }

    /// Says that it was done to `count` runs.
    pub fn report(self, count: u64) -> String {
        let done = match self {
            Self::Resume => "Resumed",
            Self::Stop => "Stopped",
            Self::Delete => "Deleted",
        };
        format!("{done} {}.", counted(count, "run"))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// An action, and the runs that it would change.
#[derive(Debug)]
pub struct Batch {
    action: Action,
    /// One query for each status, unless all change, so that runs which would not change are never read.
    parts: Vec<ScopedRuns>,
}

impl Batch {
    /// How many runs there are.
    pub async fn count(&self) -> Result<u64> {
        let mut count = 0;
        for runs in &self.parts {
            count += runs.count().await?;
        }
        Ok(count)
    }

    /// Why not to act, if there are more runs than were `confirmed`, as when others failed while the question was open.
    pub async fn objection(&self, confirmed: u64) -> Result<Option<String>> {
        let (count, asked) = (self.count().await?, counted(confirmed, "run"));
        Ok((count > confirmed).then(|| {
            format!("the question was about {asked}, and {count} match now; nothing was changed, so ask again")
        }))
    }

    /// Acts, and gives how many runs it changed.
    pub async fn apply(&self) -> Result<u64> {
        let mut changed = 0;
        for runs in &self.parts {
            changed += match self.action {
                Action::Resume => runs.resume().await?,
                Action::Stop => runs.stop().await?,
                Action::Delete => runs.delete().await?,
            };
        }
        Ok(changed)
    }
}
