//! Login by mail, and sessions that last for half an hour after their last use.

use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use redis_orm::prelude::*;
use serde::Deserialize;
use uuid::Uuid;

use crate::agents::Agent;
use crate::email::Email;
use crate::failure::{Failure, Reply};
use crate::outside::Outside;
use crate::tenants::{self, Tenant};

const IDLE: Duration = Duration::from_secs(30 * 60);

/// Sessions lie outside all scopes, since it is the session that says which scope a request may use.
#[model(id = "token")]
pub struct Session {
    token: Uuid,
    tenant: Id<Tenant>,
    agent: Id<Agent>,
}

#[derive(Deserialize)]
pub struct Login {
    tenant: String,
    email: Email,
}

/// The answer is the same whether or not the address is an agent's.
pub async fn log_in(State(db): State<Db>, Json(login): Json<Login>) -> Reply<StatusCode> {
    let tenant = *tenants::named(&db, &login.tenant).await?.id();
    let agents = tenants::scope(&db, tenant).table::<Agent>();
    if let Some(agent) = agents.get_by(Agent::EMAIL, &login.email).await? {
        let agent = *agent.id();
        db.start(MailToken { tenant, agent }).await?;
    }
    Ok(StatusCode::ACCEPTED)
}

#[job(ttl = "1h", failed_ttl = "1d")]
pub async fn mail_token(
    tenant: Id<Tenant>,
    agent: Id<Agent>,
    #[state] outside: &Outside,
    #[context] cx: &JobContext,
) -> JobResult {
    let agents = tenants::scope(cx.db(), tenant).table::<Agent>();
    let Some(recipient) = agents.get(agent).await? else {
        return Ok(()); // The tenant has been deleted since.
    };
    let token = Uuid::new_v4();
    let sessions = cx.db().table().with_ttl(IDLE);
    sessions
        .create(Session {
            token,
            tenant,
            agent,
        })
        .await?;
    outside
        .mail(&recipient.email, "Your token", &token.to_string())
        .await
}

/// The agent who makes a request. A handler that takes one refuses strangers.
pub struct Caller {
    /// The tenant's scope, through which no other tenant can be reached.
    pub db: Db,
    pub tenant: Record<Tenant>,
    pub agent: Record<Agent>,
}

impl Caller {
    pub fn require_manager(&self) -> Reply<()> {
        if !self.agent.manager {
            return Err(Failure::new(StatusCode::FORBIDDEN, "ask a manager"));
        }
        Ok(())
    }
}

impl FromRequestParts<Db> for Caller {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, root: &Db) -> Reply<Self> {
        let stranger = || Failure::new(StatusCode::UNAUTHORIZED, "log in first");
        let token = bearer(&request.headers).and_then(|token| token.parse::<Uuid>().ok());
        let sessions = root.table::<Session>();
        let session = sessions.renew(token.ok_or_else(stranger)?, IDLE).await?;
        let session = session.ok_or_else(stranger)?;

        let db = tenants::scope(root, session.tenant);
        let (tenants, agents) = (root.table::<Tenant>(), db.table::<Agent>());
        match tokio::try_join!(tenants.get(session.tenant), agents.get(session.agent))? {
            (Some(tenant), Some(agent)) => Ok(Self { db, tenant, agent }),
            _ => Err(stranger()),
        }
    }
}

/// The token in the `Authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    value.strip_prefix("Bearer ")
}
