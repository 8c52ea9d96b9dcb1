//! A workload with something of everything. A shaky billing run fails once, and finishes when it is resumed.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[model(unique = "email", exclude = ["note"])]
pub struct Customer {
    pub id: u32,
    pub email: String,
    pub plan: String,
    pub note: String,
}

#[model(ttl = "30m")]
struct Session {
    customer: u32,
}

#[cached(origin = Prices)]
#[derive(Serialize, Deserialize)]
struct Price {
    id: u32,
    currency: String,
    cents: u32,
}

struct Prices;

impl Origin<Price> for Prices {
    type Error = Infallible;

    async fn load(&self, &id: &u32) -> Result<Option<Price>, Infallible> {
        Ok((id < 10).then(|| Price {
            id,
            currency: "EUR".to_owned(),
            cents: 900 + id * 250,
        }))
    }
}

/// How long a step takes, and the charges that have been refused once.
#[derive(Clone, Default)]
pub struct Bank {
    pub pace: Duration,
    pub refused: Arc<Mutex<HashSet<String>>>,
}

struct FindCustomers;

impl Job for FindCustomers {
    type Output = Vec<u32>;

    async fn perform(self, cx: &JobContext) -> JobResult<Vec<u32>> {
        Ok(cx.db().table::<Customer>().all().ids().await?)
    }
}

struct Charge {
    bank: Bank,
    customer: u32,
    shaky: bool,
}

impl Job for Charge {
    type Output = u32;

    async fn perform(self, cx: &JobContext) -> JobResult<u32> {
        tokio::time::sleep(self.bank.pace * 4).await;
        if self.shaky
            && self.customer % 23 == 7
            && self
                .bank
                .refused
                .lock()
                .unwrap()
                .insert(cx.idempotency_key())
        {
            anyhow::bail!(
                "the payment gateway answered 503 for customer {}",
                self.customer
            );
        }
        Ok(900 + self.customer % 10 * 250)
    }
}

struct CheckAddresses {
    bank: Bank,
    customers: Vec<u32>,
}

impl Job for CheckAddresses {
    type Output = ();

    async fn perform(self, cx: &JobContext) -> JobResult<()> {
        cx.total_steps(self.customers.len() as u64);
        let check = |customer: u32| async move {
            tokio::time::sleep(self.bank.pace).await;
            anyhow::ensure!(customer % 25 != 4, "the postcode is not valid");
            Ok(())
        };
        cx.track_each("addresses", self.customers, |customer| *customer, check)
            .await?;
        Ok(())
    }

    fn recoverable(_: &JobError) -> bool {
        true
    }
}

struct Mail {
    text: String,
}

impl Job for Mail {
    type Output = String;

    async fn perform(self, _: &JobContext) -> JobResult<String> {
        Ok(self.text)
    }
}

workflow! {
    pub Billing(region: String, shaky: bool) with bank: Bank;
    link Region(region);

    run FindCustomers as customers;
    #[job(retries = 0)]
    run Charge { bank: bank.clone(), customer, shaky } as charges after [customers] for customer in customers;
    run CheckAddresses { bank: bank.clone(), customers } as addresses after [customers];
    #[job(queue = "mail")]
    run Mail { text: format!("{region}: billed {} cents", charges.iter().sum::<u32>()) } as summary after [charges, addresses];
    on failure run Mail { text: format!("billing failed in {region}") } as alert;
}

workflow! {
    pub Welcome(customer: u32);
    link Customer(customer);

    run Mail { text: format!("welcome, customer {customer}") } as greeting;
    #[job(queue = "mail", delay = "2m")]
    run Mail { text: "how is it going?".to_owned() } as follow_up after [greeting];
}

pub async fn stock(db: &Db) -> redis_orm::Result<()> {
    for id in 1..=60 {
        let plan = ["free", "team", "business"][id as usize % 3].to_owned();
        db.table()
            .create(Customer {
                id,
                email: format!("customer{id}@example.com"),
                plan,
                note: String::new(),
            })
            .await?;
    }
    for customer in 1..=5 {
        db.table().create(Session { customer }).await?;
    }
    db.cache::<Price>(Prices).get_many(1..=11).await.map(drop)
}

pub fn worker(db: &Db, pace: Duration) -> Worker {
    Worker::new(db)
        .register::<Billing>(Bank {
            pace,
            ..Bank::default()
        })
        .register::<Welcome>(())
        .concurrency(8)
}
