//! Tenants. Each has a scope, which holds its tables, caches, runs and schedules.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use garde::Validate;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Reply};
use crate::outside::Outside;

#[model(unique = "name", exclude = ["sla_seconds"], validate = Validate::validate)]
#[derive(Debug, Serialize, Deserialize, Validate)]
pub struct Tenant {
    #[field(ignore_case)]
    #[garde(length(min = 1, max = 60))]
    pub name: String,
    /// How long a ticket may wait for its first comment.
    #[serde(default = "four_hours")]
    #[garde(range(min = 1))]
    pub sla_seconds: u32,
}

fn four_hours() -> u32 {
    4 * 60 * 60
}

/// The scope is named by the id, so a tenant that takes a deleted one's name inherits nothing.
pub fn scope(db: &Db, tenant: Id<Tenant>) -> Db {
    db.scope(tenant.to_string())
}

pub async fn named(db: &Db, name: &str) -> Reply<Record<Tenant>> {
    let tenant = db.table::<Tenant>().get_by(Tenant::NAME, name).await?;
    tenant.ok_or(Failure::not_found("tenant"))
}

pub async fn create(
    State(db): State<Db>,
    Json(tenant): Json<Tenant>,
) -> Reply<(StatusCode, Json<Record<Tenant>>)> {
    Ok((StatusCode::CREATED, Json(db.table().create(tenant).await?)))
}

/// The tenant is gone at once, and its data follows even if this process dies.
pub async fn delete(State(db): State<Db>, Path(name): Path<String>) -> Reply<StatusCode> {
    let tenant = named(&db, &name).await?;
    let mut tx = db.transaction();
    tx.start(Offboard {
        tenant: *tenant.id(),
    });
    tx.delete(tenant);
    tx.commit().await?;
    Ok(StatusCode::ACCEPTED)
}

workflow! {
    #[workflow(ttl = "30d")]
    pub Offboard(tenant: Id<Tenant>) with outside: Outside;

    run Erase { tenant } as first;
    // A request or a job that was under way may have written since.
    #[job(delay = "5m")]
    run Erase { tenant } as again after first;
}

#[job(retries = 20)]
async fn erase(
    tenant: Id<Tenant>,
    #[state] outside: &Outside,
    #[context] cx: &JobContext,
) -> JobResult {
    scope(cx.db(), tenant).clear().await?;
    outside.drop_index(tenant).await
}
