//! Accounts, one table to each tenant.

use axum::Json;
use axum::extract::{Path, State};
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::App;
use crate::failure::Failure;

#[model(unique = "email", index = ["score"], validate = Account::check)]
#[derive(Debug, Serialize, Deserialize)]
pub struct Account {
    #[field(ignore_case)]
    #[serde(skip_serializing)]
    pub email: String,
    pub name: String,
    #[serde(skip_deserializing)]
    pub score: u64,
}

impl Account {
    fn check(&self) -> Result<(), &'static str> {
        if self.email.contains('@') {
            Ok(())
        } else {
            Err("an e-mail address has an @")
        }
    }
}

pub async fn sign_up(
    app: State<App>,
    Path(tenant): Path<String>,
    Json(new): Json<Account>,
) -> Result<Json<Record<Account>>, Failure> {
    Ok(Json(app.db.scope(tenant).table().create(new).await?))
}
