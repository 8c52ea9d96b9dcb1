//! An import of customers. Each row is a job of its own, so a bad row fails alone.

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use redis_orm::Error;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::customers::Customer;
use crate::failure::Reply;
use crate::sessions::Caller;

workflow! {
    #[workflow(ttl = "7d")]
    pub Import(rows: Vec<Value>);

    #[job(allow_failure)]
    run AddCustomer { row } as customers for row in rows;
}

/// A row overwrites any customer with its address, so the job is safe to repeat.
/// No retry would mend a bad row, so that is `fatal`.
#[job]
async fn add_customer(row: Value, #[context] cx: &JobContext) -> JobResult {
    let customer: Customer = serde_json::from_value(row).map_err(fatal)?;
    match cx.db().table().upsert(customer).await {
        Ok(_) => Ok(()),
        Err(error @ Error::Invalid { .. }) => Err(fatal(error)),
        Err(error) => Err(error.into()),
    }
}

/// The low priority lets the tenant's timers and webhooks go ahead of a large import.
pub async fn start(
    caller: Caller,
    Json(rows): Json<Vec<Value>>,
) -> Reply<(StatusCode, Json<RunId>)> {
    let run = caller.db.start(Import { rows }).priority(-1).await?;
    Ok((StatusCode::ACCEPTED, Json(run.id())))
}

#[derive(Deserialize)]
pub struct Skip {
    /// How many errors to pass over. An answer has up to a hundred.
    #[serde(default)]
    skip: usize,
}

#[derive(Serialize)]
pub struct Progress {
    status: RunStatus,
    total: Option<u64>,
    processed: u64,
    failed: u64,
    errors: Vec<RowError>,
}

#[derive(Serialize)]
struct RowError {
    /// The first row is 1.
    row: usize,
    error: Option<String>,
}

pub async fn progress(
    caller: Caller,
    Path(run): Path<RunId>,
    Query(Skip { skip }): Query<Skip>,
) -> Reply<Json<Progress>> {
    let run = caller.db.run::<Import>(run).await?;
    let monitor = run.monitor().await?;
    let wanted = skip..skip.saturating_add(100);
    let failed = run.failed_items(Import::CUSTOMERS, wanted).await?;
    let errors = failed.into_iter().map(|mut item| RowError {
        row: item.position + 1,
        error: item.job.errors.pop().map(|error| error.message),
    });
    let rows = monitor
        .job(Import::CUSTOMERS)
        .expect("the graph has that job");
    Ok(Json(Progress {
        status: monitor.status,
        total: rows.total,
        processed: rows.processed,
        failed: rows.failures,
        errors: errors.collect(),
    }))
}
