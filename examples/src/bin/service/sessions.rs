//! Login by e-mail, and sessions that last for half an hour after their last use.

use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use redis_orm::prelude::*;
use serde::Deserialize;
use uuid::Uuid;

use crate::App;
use crate::accounts::Account;
use crate::failure::Failure;

const IDLE: Duration = Duration::from_secs(30 * 60);

#[model(id = "token")]
struct Session {
    token: Uuid,
    account: Ref<Account>,
}

struct MailToken {
    tenant: String,
    account: Id<Account>,
}

impl Job for MailToken {
    type Output = ();

    async fn perform(self, cx: &JobContext) -> JobResult {
        let sessions = cx.db().scope(self.tenant).table().with_ttl(IDLE);
        let session = sessions
            .create(Session {
                token: Uuid::new_v4(),
                account: self.account.into(),
            })
            .await?;
        // A real service would send this to the account's address.
        println!("your token is {}", session.token);
        Ok(())
    }
}

workflow! {
    #[workflow(ttl = "1d")]
    pub LogIn(tenant: String, account: Id<Account>);
    link Account(account);
    run MailToken { tenant, account };
}

#[derive(Deserialize)]
pub struct Login {
    email: String,
}

/// The answer is the same whether or not the address has an account.
pub async fn log_in(
    app: State<App>,
    Path(tenant): Path<String>,
    Json(login): Json<Login>,
) -> Result<StatusCode, Failure> {
    let accounts = app.db.scope(&tenant).table::<Account>();
    if let Some(account) = accounts.get_by(Account::EMAIL, login.email.trim()).await? {
        app.db
            .start(LogIn {
                tenant,
                account: *account.id(),
            })
            .await?;
    }
    Ok(StatusCode::ACCEPTED)
}

/// The account whose token is in the `Authorization` header.
pub async fn caller(tenant: &Db, headers: &HeaderMap) -> Result<Record<Account>, Failure> {
    let stranger = || Failure(StatusCode::UNAUTHORIZED, "log in first".to_owned());
    let token = headers.get("authorization").and_then(|value| {
        value
            .to_str()
            .ok()?
            .strip_prefix("Bearer ")?
            .parse::<Uuid>()
            .ok()
    });
    let session = tenant
        .table::<Session>()
        .renew(token.ok_or_else(stranger)?, IDLE)
        .await?
        .ok_or_else(stranger)?;
    session
        .account
        .load(&tenant.table())
        .await?
        .ok_or_else(stranger)
}
