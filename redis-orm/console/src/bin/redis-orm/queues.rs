//! `redis-orm status`, `queues`, `limits` and `throughput`.

use std::time::Duration;

use clap::Subcommand;
use redis_orm::{Db, QueueDepth};
use redis_orm_console::health::{self, Health};
use redis_orm_console::wording::{allowance, limit_name, span};
use serde_json::json;

use crate::args::Reach;
use crate::failure::{Failure, Kind, Outcome};
use crate::terminal::{Terminal, Text, brief, or_dash, row, time};

#[derive(Subcommand)]
pub enum Queues {
    /// List the queues that hold jobs, and those that are paused
    List(Reach),
    /// Let no job of a queue begin, here or in any scope inside
    Pause { name: String },
    /// Let the jobs of a queue begin again
    Unpause { name: String },
}

pub async fn run(db: &Db, command: Queues, terminal: Terminal) -> Outcome {
    let (name, paused) = match command {
        Queues::List(reach) => {
            let all = health::workflows(db, reach.all_scopes);
            let (queues, paused) = (all.queues().await?, all.paused().await?);
            return terminal.show(&json!({ "queues": queues, "paused": paused }), |text| {
                depths(text, &queues);
                if !paused.is_empty() {
                    text.line(format!("Paused: {}", paused.join(", ")));
                }
            });
        }
        Queues::Pause { name } => db.workflows().pause(&name).await.map(|()| (name, true))?,
        Queues::Unpause { name } => match health::unpause(db, &name).await? {
            Some(reason) => return Err(Failure::new(Kind::Failed, reason)),
            None => (name, false),
        },
    };
    terminal.show_paused(&name, paused)
}

pub fn depths(text: &mut Text, queues: &[QueueDepth]) {
    text.headings(&[
        "WORKFLOW", "QUEUE", "READY", "DELAYED", "LIMITED", "OLDEST", "STATE",
    ]);
    for it in queues {
        let states = [
            (!it.served).then_some("unserved"),
            it.paused.then_some("paused"),
        ];
        let state = Vec::from_iter(states.into_iter().flatten()).join(", ");
        let oldest = or_dash(it.oldest_ms.map(Duration::from_millis).map(span));
        row!(
            text,
            it.workflow,
            it.queue,
            it.ready,
            it.delayed,
            it.limited,
            oldest,
            state
        );
    }
}

pub async fn status(db: &Db, reach: Reach, terminal: Terminal) -> Outcome {
    let concerns = Health::of(db, reach.all_scopes).await?.concerns;
    terminal.show(&concerns, |text| {
        concerns.iter().for_each(|concern| text.line(&concern.text));
        if concerns.is_empty() {
            text.line("Nothing holds any job up.");
        }
    })?;
    match concerns.iter().any(|concern| concern.kind.is_grave()) {
        true => Err(Failure::new(Kind::BadNews, "some jobs have no worker")),
        false => Ok(()),
    }
}

pub async fn limits(db: &Db, terminal: Terminal) -> Outcome {
    let limits = db.workflows().limits().await?;
    terminal.show(&limits, |text| {
        text.headings(&["LIMIT", "ALLOWS", "KEY", "RUNNING", "BEGUN", "WAITING"]);
        for info in &limits {
            let (name, allows) = (limit_name(info), allowance(&info.limit));
            for used in &info.busiest {
                row!(
                    text,
                    name,
                    allows,
                    brief(&used.key),
                    used.running,
                    used.begun,
                    used.waiting
                );
            }
            if info.busiest.is_empty() {
                row!(text, name, allows, "-", 0, 0, 0);
            }
        }
    })
}

pub async fn throughput(db: &Db, reach: Reach, hours: u8, terminal: Terminal) -> Outcome {
    let all = health::workflows(db, reach.all_scopes);
    // However many hours there are, they make twelve rows.
    let period = Duration::from_secs(300) * hours.into();
    let periods = all.throughput(period, 12).await?;
    terminal.show(&periods, |text| {
        text.headings(&["FROM", "FINISHED", "FAILED", "RETRIED"]);
        for it in &periods {
            row!(
                text,
                time(it.start),
                it.jobs.succeeded,
                it.jobs.failed,
                it.jobs.retried
            );
        }
    })
}
