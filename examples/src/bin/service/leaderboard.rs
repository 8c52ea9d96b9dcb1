//! Scores, ranks and the list of leaders.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::accounts::Account;
use crate::failure::Failure;
use crate::sessions::caller;

#[derive(Serialize)]
pub struct Standing {
    account: Record<Account>,
    rank: usize,
}

#[derive(Deserialize)]
pub struct Paging {
    after: Option<String>,
    limit: Option<usize>,
}

pub async fn me(
    app: State<App>,
    Path(tenant): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Standing>, Failure> {
    let tenant = app.db.scope(tenant);
    standing(&tenant, caller(&tenant, &headers).await?).await
}

pub async fn score(
    app: State<App>,
    Path(tenant): Path<String>,
    headers: HeaderMap,
    Json(points): Json<u32>,
) -> Result<Json<Standing>, Failure> {
    let tenant = app.db.scope(tenant);
    let account = caller(&tenant, &headers).await?;
    let account = tenant
        .table::<Account>()
        .update(account.id())
        .add(Account::SCORE, points.into())
        .await?;
    standing(&tenant, account).await
}

async fn standing(tenant: &Db, account: Record<Account>) -> Result<Json<Standing>, Failure> {
    let ahead = tenant
        .table()
        .all()
        .order_by(Account::SCORE.desc())
        .rank(&account)
        .await?;
    Ok(Json(Standing {
        account,
        rank: ahead + 1,
    }))
}

pub async fn leaders(
    app: State<App>,
    Path(tenant): Path<String>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<Record<Account>>>, Failure> {
    let leaders = app
        .db
        .scope(tenant)
        .table()
        .all()
        .order_by(Account::SCORE.desc());
    Ok(Json(
        leaders
            .after(paging.after)
            .limit(paging.limit.unwrap_or(20).clamp(1, 100))
            .page()
            .await?,
    ))
}
