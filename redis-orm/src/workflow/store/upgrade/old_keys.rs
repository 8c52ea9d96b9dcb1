//! Finding the keys of a partition of format 1.
//!
//! They are found from one another. A scan for each scope would read every key of the server as many times.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use redis::Cmd;

use crate::Result;
use crate::base::key::escape;
use crate::conn::{Cursor, Redis, Request};
use crate::workflow::define::Definition;
use crate::workflow::store::packed::{Field, status_code};
use crate::workflow::types::RunStatus;

/// About how many members of a key one call reads.
const PAGE: usize = 100;

/// Where a run's header says whether its jobs have keys of their own.
const HAS_JOB_KEYS: usize = 20;

/// Every key that the partition may have. Each comes before the one that leads to it, so if their removal in
/// this order is cut off, the rest can still be found.
pub(super) async fn of_partition(redis: &Redis, stem: &str) -> Result<Vec<String>> {
    let (mut workflows, mut most_jobs) = (BTreeSet::new(), 0);
    for (field, json) in pairs(redis, "HSCAN", stem).await? {
        let json = String::from_utf8(json)
            .ok()
            .filter(|_| field.starts_with("graph:"));
        if let Some(Ok(definition)) = json.map(Definition::stored) {
            workflows.insert(escape(&definition.graph.name));
            most_jobs = most_jobs.max(definition.graph.jobs.len());
        }
    }
    let (mut keys, mut link_indexes, mut indexes) = (Vec::new(), BTreeSet::new(), Vec::new());
    for workflow in workflows {
        for status in RunStatus::ALL {
            let index = format!("{stem}:runs:{workflow}:{}", status_code(status));
            for ids in pairs(redis, "ZSCAN", &index).await?.chunks(PAGE) {
                let runs = ids
                    .iter()
                    .map(|(id, _)| of_run(redis, format!("{stem}:run:{id}"), most_jobs));
                for (of_run, link) in try_join_all(runs).await? {
                    keys.extend(of_run);
                    link_indexes.extend(link.map(|link| format!("{index}:{link}")));
                }
            }
            indexes.push(index);
        }
    }
    let lanes = pairs(redis, "ZSCAN", &format!("{stem}:lanes")).await?;
    let lanes = lanes
        .into_iter()
        .map(|(lane, _)| format!("{stem}:lane:{lane}"));
    let others = [":lanes", ":claims", ":once", ""].map(|name| format!("{stem}{name}"));
    Ok(link_indexes
        .into_iter()
        .chain(keys)
        .chain(indexes)
        .chain(lanes)
        .chain(others)
        .collect())
}

/// The keys that a run may have, and its link.
async fn of_run(
    redis: &Redis,
    key: String,
    most_jobs: usize,
) -> Result<(Vec<String>, Option<String>)> {
    let read = Request::read(Cmd::hmget(&key, &["h", "l"]));
    let (header, link): (Field, Option<String>) = redis.send(read).await?;
    let has_job_keys = header.is_some_and(|header| header.get(HAS_JOB_KEYS) != Some(&0));
    let mut keys = Vec::new();
    for job in (0..most_jobs).filter(|_| has_job_keys) {
        keys.extend(
            ["items", "failed", "steps", "errors"].map(|kind| format!("{key}:{kind}:{job}")),
        );
    }
    keys.push(key);
    Ok((keys, link))
}

/// All the fields of a hash with their values, or the members of a sorted set with their scores.
async fn pairs(redis: &Redis, scan: &str, key: &str) -> Result<Vec<(String, Vec<u8>)>> {
    let (mut pairs, mut cursor) = (Vec::new(), Cursor::default());
    loop {
        let (page, is_last): (Vec<_>, _) = redis.scan_key(scan, key, &mut cursor, PAGE).await?;
        pairs.extend(page);
        if is_last {
            return Ok(pairs);
        }
    }
}
