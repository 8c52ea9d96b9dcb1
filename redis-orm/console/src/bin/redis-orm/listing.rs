//! The commands of `redis-orm runs` that are about many runs.

use clap::Args;
use redis_orm::{Db, Run, RunId, RunLink, RunStatus, RunSummary};
use redis_orm_console::selection::{Action, Selection};
use serde_json::json;

use crate::args::{Consent, Reach};
use crate::failure::{Failure, Kind, Outcome};
use crate::terminal::{Terminal, brief, or_dash, time};

const HEADINGS: [&str; 6] = ["ID", "WORKFLOW", "STATUS", "LINK", "CREATED", "ENDED"];

#[derive(Debug, Args)]
pub struct Filters {
    /// Only the runs of this workflow
    #[arg(long)]
    workflow: Option<String>,
    /// Only those that are prepared, running, finished, failed or stopped
    #[arg(long)]
    status: Option<RunStatus>,
    /// Only those tied to this entity, such as `User(10)` or `User:10`
    #[arg(long)]
    link: Option<RunLink>,
    #[command(flatten)]
    reach: Reach,
}

impl From<Filters> for Selection {
    fn from(filters: Filters) -> Self {
        Self {
            workflow: filters.workflow,
            status: filters.status,
            link: filters.link,
            all_scopes: filters.reach.all_scopes,
            until: None,
        }
    }
}

#[derive(Args)]
pub struct Paging {
    /// Only those that are listed after this run
    #[arg(long, value_name = "ID", overrides_with = "after")]
    after: Option<RunId>,
    /// The most to list
    #[arg(long, default_value_t = 20)]
    limit: usize,
}

#[derive(Args)]
pub struct Bulk {
    #[command(flatten)]
    filters: Filters,
    #[command(flatten)]
    consent: Consent,
}

fn cells(run: &RunSummary) -> Vec<String> {
    vec![
        run.id.to_string(),
        run.workflow.clone(),
        run.status.to_string(),
        brief(&or_dash(run.link.as_ref())),
        time(run.created_at),
        time(run.ended_at),
    ]
}

pub async fn list(db: &Db, selection: Selection, paging: Paging, terminal: Terminal) -> Outcome {
    let runs = selection.runs(db).await?;
    let page = runs.page(paging.after, paging.limit).await?;
    terminal.show(&page, |text| {
        text.row(
            HEADINGS
                .into_iter()
                .chain(selection.all_scopes.then_some("SCOPE")),
        );
        for run in &page.rows {
            let scope = selection.all_scopes.then(|| run.scope.join(" / "));
            text.row(cells(&run.summary).into_iter().chain(scope));
        }
        text.more(page.next);
    })
}

pub async fn children(run: &Run, paging: Paging, terminal: Terminal) -> Outcome {
    let page = run.children(paging.after, paging.limit).await?;
    terminal.show(&page, |text| {
        text.row(HEADINGS);
        page.rows.iter().for_each(|child| text.row(cells(child)));
        text.more(page.next);
    })
}

pub async fn act(db: &Db, place: &str, action: Action, bulk: Bulk, terminal: Terminal) -> Outcome {
    let selection = Selection::from(bulk.filters).so_far();
    let batch = selection.batch(db, action).await?;
    let changed = match batch.count().await? {
        0 => 0,
        count => {
            let question = selection.question(action, count);
            let consequence = action.consequence();
            bulk.consent
                .ask(format!("{question} ({place})? {consequence}"))?;
            if !bulk.consent.yes
                && let Some(objection) = batch.objection(count).await?
            {
                return Err(Failure::new(Kind::Failed, objection));
            }
            batch.apply().await?
        }
    };
    terminal.show(&json!({ "changed": changed }), |text| {
        text.line(action.report(changed))
    })
}
