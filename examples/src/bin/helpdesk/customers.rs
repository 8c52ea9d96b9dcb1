//! Customers, whose tickets a tenant answers.

use axum::Json;
use axum::extract::Query;
use axum::http::StatusCode;
use garde::Validate;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

use crate::email::Email;
use crate::failure::Reply;
use crate::paging::{Listing, Paging};
use crate::sessions::Caller;

#[model(id = "email", exclude = ["webhook"], validate = Validate::validate)]
#[derive(Debug, Serialize, Deserialize, Validate)]
pub struct Customer {
    #[garde(skip)]
    pub email: Email,
    #[field(ignore_case)]
    #[garde(length(chars, min = 1, max = 100))]
    pub name: String,
    /// Where to post what happens to the customer's tickets.
    #[garde(prefix("https://"), length(max = 2000))]
    pub webhook: Option<String>,
}

pub async fn create(
    caller: Caller,
    Json(customer): Json<Customer>,
) -> Reply<(StatusCode, Json<Record<Customer>>)> {
    let customer = caller.db.table().create(customer).await?;
    Ok((StatusCode::CREATED, Json(customer)))
}

pub async fn list(caller: Caller, Query(paging): Query<Paging>) -> Listing<Customer> {
    let customers = caller.db.table::<Customer>().all();
    paging.of(customers.order_by(Customer::NAME.asc())).await
}
