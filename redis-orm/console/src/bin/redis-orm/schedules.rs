//! `redis-orm schedules`.

use clap::Subcommand;
use redis_orm::Db;
use serde_json::json;

use crate::failure::Outcome;
use crate::terminal::{Terminal, or_dash, row, time};

#[derive(Subcommand)]
pub enum Schedules {
    /// List the schedules, with their last and next ticks
    List,
    /// Let no tick of a schedule start a run
    Pause { name: String },
    /// Let a schedule fire again, from its next tick
    Unpause { name: String },
    /// Start a run of a schedule now, and print its id
    Run { name: String },
}

pub async fn run(db: &Db, command: Schedules, terminal: Terminal) -> Outcome {
    let schedules = db.schedules();
    match command {
        Schedules::List => {
            let all = schedules.list().await?;
            terminal.show(&all, |text| {
                text.headings(&[
                    "NAME",
                    "WORKFLOW",
                    "FIRES",
                    "LAST TICK",
                    "NEXT TICK",
                    "LAST RUN",
                    "ERROR",
                ]);
                for it in &all {
                    let next = if it.paused {
                        "paused".to_owned()
                    } else {
                        time(it.next_tick)
                    };
                    let (last_run, error) = (or_dash(it.last_run), or_dash(it.error.as_ref()));
                    row!(
                        text,
                        it.name,
                        it.workflow,
                        it.recurrence,
                        time(it.last_tick),
                        next,
                        last_run,
                        error
                    );
                }
            })
        }
        Schedules::Pause { name } => {
            schedules.pause(&name).await?;
            terminal.show_paused(&name, true)
        }
        Schedules::Unpause { name } => {
            schedules.unpause(&name).await?;
            terminal.show_paused(&name, false)
        }
        Schedules::Run { name } => {
            let id = schedules.run_now(&name).await?.id();
            terminal.show(&json!({ "id": id }), |text| text.line(id))
        }
    }
}
