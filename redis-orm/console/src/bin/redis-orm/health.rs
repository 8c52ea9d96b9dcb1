//! `redis-orm workers` and `redis-orm doctor`.

use redis_orm::{Db, DbBuilder, Error, ServerInfo};
use serde::Serialize;
use serde_json::json;

use crate::failure::{Failure, Kind, Outcome};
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
        text.headings(&["WORKFLOW", "QUEUE", "READY", "DELAYED"]);
        queues.iter().for_each(|queue| {
            row!(
                text,
                queue.workflow,
                queue.queue,
                queue.ready,
                queue.delayed
            )
        });
    })
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    Warning,
    Fault,
}

#[derive(Serialize)]
struct Finding {
    server: String,
    check: &'static str,
    level: Level,
    detail: String,
}

type Check = fn(&ServerInfo) -> (Level, String);

const CHECKS: [(&str, Check); 5] = [
    ("version", version),
    ("role", role),
    ("eviction", eviction),
    ("memory", memory),
    ("persistence", persistence),
];

fn examine(server: &ServerInfo) -> [Finding; CHECKS.len()] {
    CHECKS.map(|(check, judge)| {
        let (level, detail) = judge(server);
        Finding {
            server: server.address.clone(),
            check,
            level,
            detail,
        }
    })
}

pub async fn doctor(builder: DbBuilder, terminal: Terminal) -> Outcome {
    let servers = async { builder.connect().await?.servers().await };
    let findings = match servers.await {
        Err(Error::TooOld { server, found, .. }) => vec![Finding {
            server,
            check: "version",
            level: Level::Fault,
            detail: format!("it is {found}; use Redis 7.0 or later, or Valkey"),
        }],
        servers => servers?.iter().flat_map(examine).collect(),
    };
    terminal.show(&findings, |text| {
        text.headings(&["SERVER", "CHECK", "RESULT", "DETAIL"]);
        findings.iter().for_each(|it| {
            row!(
                text,
                it.server,
                it.check,
                format!("{:?}", it.level).to_lowercase(),
                it.detail
            )
        });
    })?;
    match findings
        .iter()
        .find(|finding| finding.level == Level::Fault)
    {
        Some(fault) => Err(Failure::new(
            Kind::BadNews,
            format!("{}: {}", fault.server, fault.detail),
        )),
        None => Ok(()),
    }
}

/// A server that is too old is refused when it is connected to.
fn version(server: &ServerInfo) -> (Level, String) {
    (Level::Ok, format!("{} {}", server.product, server.version))
}

fn role(server: &ServerInfo) -> (Level, String) {
    match server.primary {
        true => (
            Level::Ok,
            format!("a primary; replicas: {}", server.replicas),
        ),
        false => (
            Level::Fault,
            "it is a replica, and takes no writes".to_owned(),
        ),
    }
}

fn eviction(server: &ServerInfo) -> (Level, String) {
    let policy = &server.eviction_policy;
    match server.max_memory {
        Some(_) if policy.starts_with("allkeys-") => (
            Level::Fault,
            format!(
                "{policy} suits only caches: records and runs are refused; set `maxmemory-policy noeviction`"
            ),
        ),
        Some(_) if policy.starts_with("volatile-") => (
            Level::Warning,
            format!(
                "with {policy}, records that have a lifetime are refused without `allow_eviction()`"
            ),
        ),
        _ => (Level::Ok, "nothing is evicted".to_owned()),
    }
}

fn memory(server: &ServerInfo) -> (Level, String) {
    let used = format!("{} MB in use", server.used_memory / 1_000_000);
    let Some(limit) = server.max_memory else {
        return (Level::Ok, used + ", with no `maxmemory`");
    };
    let percent = server.used_memory * 100 / limit;
    let level = match percent {
        100.. if server.eviction_policy == "noeviction" => Level::Fault,
        90.. => Level::Warning,
        _ => Level::Ok,
    };
    (level, format!("{used}, {percent}% of `maxmemory`"))
}

fn persistence(server: &ServerInfo) -> (Level, String) {
    match server.append_only {
        true => (Level::Ok, "it keeps an append-only file".to_owned()),
        false => (
            Level::Warning,
            "a restart loses all since the last snapshot, if any; set `appendonly yes`".to_owned(),
        ),
    }
}
