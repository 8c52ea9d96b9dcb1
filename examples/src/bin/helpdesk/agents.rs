//! Agents, who answer a tenant's tickets.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::email::Email;
use crate::failure::Reply;
use crate::outside::Outside;
use crate::tenants;

#[model(unique = "email")]
#[derive(Debug, Serialize, Deserialize)]
pub struct Agent {
    pub email: Email,
    /// Managers approve refunds, and get escalations and the digest.
    #[serde(default)]
    pub manager: bool,
}

pub async fn create(
    State(db): State<Db>,
    Path(tenant): Path<String>,
    Json(agent): Json<Agent>,
) -> Reply<(StatusCode, Json<Record<Agent>>)> {
    let tenant = tenants::named(&db, &tenant).await?;
    let agents = tenants::scope(&db, *tenant.id()).table();
    Ok((StatusCode::CREATED, Json(agents.create(agent).await?)))
}

/// Mails the managers of the job's tenant. A retry goes on from the first who has not had the mail.
pub async fn mail_managers(
    cx: &JobContext,
    outside: &Outside,
    subject: &str,
    text: &str,
) -> JobResult {
    let managers = cx.db().table::<Agent>().find(Agent::MANAGER.eq(true));
    let addresses = managers.select(Agent::EMAIL).await?;
    let mail = |to| async move { outside.mail(&to, subject, text).await };
    cx.track_each("managers", addresses, Email::to_string, mail)
        .await?;
    Ok(())
}
