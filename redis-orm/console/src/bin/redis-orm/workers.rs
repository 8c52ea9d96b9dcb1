//! `redis-orm workers`.

use redis_orm::Db;
use serde_json::json;

use crate::failure::Outcome;
use crate::queues::depths;
use crate::terminal::{Terminal, row};

pub async fn workers(db: &Db, terminal: Terminal) -> Outcome {
    let (workers, queues) = (
        db.workflows().workers().await?,
        db.workflows().queues().await?,
    );
    terminal.show(&json!({ "workers": workers, "queues": queues }), |text| {
        text.headings(&["HOST", "PID", "BUSY", "WORKFLOWS", "QUEUES"]);
        for worker in &workers {
            let busy = format!("{}/{}", worker.running, worker.concurrency);
            row!(
                text,
                worker.host,
                worker.pid,
                busy,
                worker.workflows.join(", "),
                worker.queues.join(", ")
            );
        }
        depths(text, &queues);
    })
}
