//! `redis-orm runs`.

use redis_orm::{Db, Error, ItemMonitor, JobKind, JobMonitor, Monitor, Occurrence, Run, RunId};
use redis_orm_console::selection::Action;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use crate::args::Runs;
use crate::failure::{Failure, Outcome};
use crate::terminal::{Terminal, Text, brief, or_dash, row, time};
use crate::{listing, watch};

/// The most rows that each of a job's listings shows.
const SHOWN: usize = 50;

pub async fn run(db: &Db, place: &str, command: Runs, terminal: Terminal) -> Outcome {
    let workflows = db.workflows();
    match command {
        Runs::List { filters, paging } => listing::list(db, filters.into(), paging, terminal).await,
        Runs::Children { id, paging } => {
            listing::children(&workflows.run(id).await?, paging, terminal).await
        }
        Runs::ResumeAll(bulk) => listing::act(db, place, Action::Resume, bulk, terminal).await,
        Runs::StopAll(bulk) => listing::act(db, place, Action::Stop, bulk, terminal).await,
        Runs::RmAll(bulk) => listing::act(db, place, Action::Delete, bulk, terminal).await,
        Runs::Signal { id, job, signal } => {
            workflows.run(id).await?.signal_json(&job, &signal).await?;
            terminal.show(&json!({ "id": id, "signalled": job }), |text| {
                text.line(format!(
                    "The signal is sent. If a worker cannot read it, `runs show {id}` will say why."
                ))
            })
        }
        Runs::Show { id, job: None, .. } => show(&workflows.run(id).await?, terminal).await,
        Runs::Show {
            id,
            job: Some(job),
            offset,
        } => show_job(&workflows.run(id).await?, &job, offset as usize, terminal).await,
        Runs::Watch { id } => watch::run(&workflows.run(id).await?, terminal).await,
        Runs::Start { name, input, link } => {
            let id = workflows.start(&name, &input, link.as_deref()).await?.id();
            terminal.show(&json!({ "id": id }), |text| text.line(id))
        }
        Runs::Stop { id } => {
            let run = workflows.run(id).await?;
            run.stop().await?;
            report(&run, terminal).await
        }
        Runs::Resume { id } => {
            let run = workflows.run(id).await?;
            run.resume().await?;
            report(&run, terminal).await
        }
        Runs::Rm { id, consent } => {
            let run = workflows.run(id).await?;
            consent.ask(format!(
                "Remove the {} run {id} of {} ({place})?",
                run.status().await?,
                run.graph().name
            ))?;
            run.delete().await?;
            terminal.show(&json!({ "removed": id }), |text| {
                text.line(format!("{id} is removed"))
            })
        }
        Runs::Graph { name } => {
            let graph = match (workflows.get(&name).await, name.parse::<RunId>()) {
                (Err(Error::NotFound { .. }), Ok(id)) => workflows.run(id).await?.graph().clone(),
                (workflow, _) => workflow?.graph,
            };
            let mermaid = graph.mermaid();
            terminal.show(&json!({ "graph": graph, "mermaid": mermaid }), |text| {
                mermaid.lines().for_each(|line| text.line(line))
            })
        }
    }
}

async fn report(run: &Run, terminal: Terminal) -> Outcome {
    let (id, status) = (run.id(), run.status().await?);
    terminal.show(&json!({ "id": id, "status": status }), |text| {
        text.line(format!("{id} is {status}"))
    })
}

async fn show(run: &Run, terminal: Terminal) -> Outcome {
    #[derive(Serialize)]
    struct Shown {
        #[serde(flatten)]
        monitor: Monitor,
        inputs: Box<RawValue>,
    }
    let shown = Shown {
        monitor: run.monitor().await?,
        inputs: run.input_json().await?,
    };
    terminal.show(&shown, |text| {
        let Shown { monitor, inputs } = &shown;
        row!(text, "run", monitor.id);
        row!(text, "workflow", monitor.workflow);
        row!(text, "status", monitor.status);
        monitor
            .waiting_for
            .iter()
            .for_each(|reason| row!(text, "waiting for", reason));
        monitor
            .parent
            .iter()
            .for_each(|parent| row!(text, "parent", parent));
        monitor
            .links
            .iter()
            .for_each(|link| row!(text, "link", link));
        row!(text, "started", time(monitor.started_at));
        row!(text, "ended", time(monitor.ended_at));
        row!(text, "inputs", inputs);
        text.headings(&JOB_HEADINGS);
        monitor.jobs.iter().for_each(|job| job_row(text, job));
    })
}

pub const JOB_HEADINGS: [&str; 5] = ["JOB", "STATE", "ATTEMPTS", "PROGRESS", "LAST ERROR"];

pub fn job_row(text: &mut Text, job: &JobMonitor) {
    row!(
        text,
        job.name,
        job.state,
        job.attempts,
        progress(job),
        last_error(job)
    );
}

pub fn progress(job: &JobMonitor) -> String {
    let done = job.total.map(|total| format!("{}/{total}", job.processed));
    let done = or_dash(done.or_else(|| (job.processed > 0).then(|| job.processed.to_string())));
    if job.failures > 0 {
        format!("{done}, {} failed", job.failures)
    } else {
        done
    }
}

fn last_error(job: &JobMonitor) -> &str {
    job.errors.last().map_or("", |error| &error.message)
}

async fn show_job(run: &Run, name: &str, offset: usize, terminal: Terminal) -> Outcome {
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        job: &'a JobMonitor,
        failed_items: Vec<ItemMonitor>,
        retrying_items: Vec<ItemMonitor>,
        occurrence_count: u64,
        occurrences: Vec<Occurrence>,
        items: Vec<ItemMonitor>,
        #[serde(skip_serializing_if = "Option::is_none")]
        output: Option<Box<RawValue>>,
    }
    let monitor = run.monitor().await?;
    let job = monitor
        .job(name)
        .ok_or_else(|| Failure::not_found("job", name))?;
    let fans_out = run
        .graph()
        .jobs
        .iter()
        .any(|job| job.name == name && job.kind == JobKind::FanOut);
    let page = || offset..offset + SHOWN;
    let (failed_items, retrying_items, items, output) = if fans_out {
        (
            run.failed_items(name, page()).await?,
            run.retrying_items(name, page()).await?,
            run.items(name, page()).await?,
            None,
        )
    } else {
        (
            Vec::new(),
            Vec::new(),
            Vec::new(),
            run.output_json(name).await?,
        )
    };
    let shown = Shown {
        job,
        failed_items,
        retrying_items,
        occurrence_count: run.occurrence_count(name).await?,
        occurrences: run.occurrences(name, page()).await?,
        items,
        output,
    };
    terminal.show(&shown, |text| {
        text.headings(&JOB_HEADINGS);
        job_row(text, job);
        job.child
            .iter()
            .for_each(|child| text.line(format!("Its child is {child}.")));
        if !job.errors.is_empty() {
            text.headings(&["ATTEMPT", "WHEN", "ERROR"]);
            job.errors
                .iter()
                .for_each(|error| row!(text, error.attempt, time(error.at), error.message));
        }
        if !shown.failed_items.is_empty() {
            text.headings(&["POSITION", "FAILED ITEM", "ERROR"]);
            shown.failed_items.iter().for_each(|item| {
                row!(
                    text,
                    item.position,
                    brief(item.item.get()),
                    last_error(&item.job)
                )
            });
        }
        if !shown.retrying_items.is_empty() {
            text.headings(&["POSITION", "RETRYING ITEM", "DUE", "ERROR"]);
            for item in &shown.retrying_items {
                row!(
                    text,
                    item.position,
                    brief(item.item.get()),
                    time(item.job.due_at),
                    last_error(&item.job)
                );
            }
        }
        if !shown.occurrences.is_empty() {
            text.headings(&["STEP", "ITEM", "WHEN", "RECOVERABLE ERROR"]);
            shown.occurrences.iter().for_each(|it| {
                row!(
                    text,
                    it.step,
                    or_dash(it.item.as_ref()),
                    time(it.at),
                    it.message
                )
            });
        }
        if !shown.items.is_empty() {
            text.headings(&["POSITION", "ITEM", "STATE", "OUTPUT"]);
            for item in &shown.items {
                let output = or_dash(item.output.as_ref().map(|output| brief(output.get())));
                row!(
                    text,
                    item.position,
                    brief(item.item.get()),
                    item.job.state,
                    output
                );
            }
        }
        if shown.items.len().max(shown.occurrences.len()) == SHOWN {
            text.line(format!(
                "There may be more: add --offset {}",
                offset + SHOWN
            ));
        }
        if let Some(output) = &shown.output {
            text.headings(&["OUTPUT"]);
            text.line(output);
        }
    })
}
