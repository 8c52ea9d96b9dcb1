//! `redis-orm doctor`.

use redis_orm::{Capability, DbBuilder, Error, Eviction, ServerInfo};
use serde::Serialize;

use crate::failure::{Failure, Kind, Outcome};
use crate::terminal::{Terminal, row};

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

const REPLICA: &str = "it is a replica, and takes no writes";

type Check = fn(&ServerInfo) -> (Level, String);

/// What is checked on any server, and then what can be checked only where `INFO` works.
const CHECKS: [(&str, Check); 2] = [("version", version), ("eviction", eviction)];
const INFO_CHECKS: [(&str, Check); 3] = [
    ("role", role),
    ("memory", memory),
    ("persistence", persistence),
];

async fn examine(builder: DbBuilder) -> Result<Vec<Finding>, Error> {
    let db = builder.connect().await?;
    let (servers, capabilities) = (db.servers().await?, db.capabilities().await?);
    let has_info = capabilities
        .iter()
        .any(|it| it.name == "INFO" && it.refusal.is_none());
    let finding = |server: &ServerInfo, check, (level, detail)| Finding {
        server: server.address.clone(),
        check,
        level,
        detail,
    };
    let mut findings = Vec::new();
    for server in &servers {
        let checks = CHECKS.iter().chain(INFO_CHECKS.iter().filter(|_| has_info));
        findings.extend(checks.map(|(check, judge)| finding(server, *check, judge(server))));
    }
    findings.extend(
        capabilities
            .iter()
            .map(|it| finding(&servers[0], it.name, capability(it))),
    );
    Ok(findings)
}

/// The fault that made the library refuse a server, or else the error back.
fn refusal(error: Error) -> Result<Finding, Error> {
    let (server, check, detail) = match error {
        Error::TooOld { server, found, .. } => (
            server,
            "version",
            format!("it is {found}; use Redis 7.0 or later, or Valkey"),
        ),
        Error::IsReplica { server, .. } => (server, "role", REPLICA.to_owned()),
        Error::Unsupported { server, reason, .. } => {
            (server, "scripts", format!("it cannot run them: {reason}"))
        }
        error => return Err(error),
    };
    Ok(Finding {
        server,
        check,
        level: Level::Fault,
        detail,
    })
}

pub async fn doctor(builder: DbBuilder, terminal: Terminal) -> Outcome {
    let findings = match examine(builder).await {
        Ok(findings) => findings,
        Err(error) => vec![refusal(error)?],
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
        false => (Level::Fault, REPLICA.to_owned()),
    }
}

fn eviction(server: &ServerInfo) -> (Level, String) {
    let policy = &server.eviction_policy;
    match server.eviction {
        Eviction::Nothing => (Level::Ok, "nothing is evicted".to_owned()),
        Eviction::Expiring => (Level::Warning, format!("with {policy}, records that have a lifetime are refused without `allow_eviction()`")),
        Eviction::Anything => (Level::Fault, format!("{policy} suits only caches: records and runs are refused; set `maxmemory-policy noeviction`")),
        _ => (Level::Fault, "it does not say what it evicts, so records and runs are refused; look up its policy, and give that to `assume_eviction_policy` and --eviction-policy".to_owned()),
    }
}

fn capability(capability: &Capability) -> (Level, String) {
    let Some(refusal) = &capability.refusal else {
        return (Level::Ok, "it works".to_owned());
    };
    let level = if capability.required {
        Level::Fault
    } else {
        Level::Warning
    };
    (
        level,
        format!("it is refused, so {}: {refusal}", capability.without),
    )
}

fn memory(server: &ServerInfo) -> (Level, String) {
    let used = format!("{} MB in use", server.used_memory / 1_000_000);
    let Some(limit) = server.max_memory else {
        return (Level::Ok, used + ", and it reports no `maxmemory`");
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
