//! The load on tables: counters, transfers, and records that compete for unique values.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;
use redis_orm::Result;
use redis_orm::prelude::*;

use crate::ledger::{Ledger, Outcome};

const COUNTERS: u64 = 8;
const ACCOUNTS: u64 = 10;
const USERS: u64 = 60;
const BALANCE: i64 = 1000;

#[model(shards = 4)]
#[derive(Debug, Clone)]
struct Counter {
    id: u64,
    value: u64,
}

#[model]
#[derive(Debug, Clone)]
struct Account {
    id: u64,
    balance: i64,
}

#[model(unique = "email")]
#[derive(Debug, Clone)]
struct User {
    id: u64,
    email: String,
    age: u8,
}

/// The bounds on the sum of the counters.
#[derive(Default)]
pub struct Tables {
    least: AtomicU64,
    most: AtomicU64,
}

pub async fn set_up(db: &Db) -> Result<()> {
    for id in 0..COUNTERS {
        db.table().upsert(Counter { id, value: 0 }).await?;
    }
    for id in 0..ACCOUNTS {
        db.scope("bank")
            .table()
            .upsert(Account {
                id,
                balance: BALANCE,
            })
            .await?;
    }
    Ok(())
}

impl Tables {
    pub async fn count(&self, db: &Db, ledger: &Ledger, rng: &mut Rng) {
        let (counters, id) = (db.table::<Counter>(), rng.u64(..COUNTERS));
        let by_update = rng.bool();
        let add = async {
            if by_update {
                counters.update(id).add(Counter::VALUE, 1).await.map(drop)
            } else {
                counters
                    .modify(id, |counter| counter.value += 1)
                    .await
                    .map(drop)
            }
        };
        let (outcome, _) = ledger.call("count", rng, add).await;
        self.least
            .fetch_add(u64::from(outcome == Outcome::Done), SeqCst);
        self.most
            .fetch_add(u64::from(outcome != Outcome::Refused), SeqCst);
    }

    /// `lossy`: the servers may have lost writes that they had acknowledged.
    pub async fn verify(&self, db: &Db, ledger: &Ledger, lossy: bool) -> Result<()> {
        let (counters, accounts, users) = (
            db.table::<Counter>(),
            db.scope("bank").table::<Account>(),
            db.table::<User>(),
        );

        let sum = counters
            .all()
            .list()
            .await?
            .iter()
            .map(|counter| counter.value)
            .sum();
        let (least, most) = (self.least.swap(sum, SeqCst), self.most.swap(sum, SeqCst));
        ledger.require((lossy || least <= sum) && sum <= most, || {
            format!("the counters sum to {sum}, not {least} to {most}")
        });

        let total: i64 = accounts
            .all()
            .list()
            .await?
            .iter()
            .map(|account| account.balance)
            .sum();
        ledger.require(total == ACCOUNTS as i64 * BALANCE, || {
            format!("the accounts hold {total}")
        });

        let mut emails = HashSet::new();
        for user in users.all().list().await? {
            ledger.require(emails.insert(user.email.clone()), || {
                format!("two users have {}", user.email)
            });
        }

        for user in users.get_many(0..USERS).await?.into_iter().flatten() {
            ledger.require(emails.contains(&user.email), || {
                format!("the listing lacks {user:?}")
            });
        }

        let problems = [
            counters.check().await?,
            accounts.check().await?,
            users.check().await?,
        ]
        .concat();
        ledger.require(problems.is_empty(), || {
            format!("`check` found {problems:?}")
        });
        Ok(())
    }
}

pub async fn transfer(db: &Db, ledger: &Ledger, rng: &mut Rng) {
    let (bank, from, amount) = (db.scope("bank"), rng.u64(..ACCOUNTS), rng.i64(1..50));
    let to = (from + rng.u64(1..ACCOUNTS)) % ACCOUNTS;
    let transfer = async {
        let accounts = bank.table::<Account>();
        let (Some(mut from), Some(mut to)) = (accounts.get(from).await?, accounts.get(to).await?)
        else {
            ledger.require(false, || "an account is missing".to_owned());
            return Ok(());
        };
        from.balance -= amount;
        to.balance += amount;
        let mut tx = bank.transaction();
        tx.save(&mut from);
        tx.save(&mut to);
        tx.commit().await
    };
    ledger.call("transfer", rng, transfer).await;
}

pub async fn churn(db: &Db, ledger: &Ledger, rng: &mut Rng) {
    let user = User {
        id: rng.u64(..USERS),
        email: format!("{}@example.com", rng.u8(..40)),
        age: rng.u8(..100),
    };
    let (users, age) = (db.table::<User>(), user.age);
    let (choice, ttl) = (
        rng.u8(..7),
        if rng.bool() {
            rng.u64(1..300)
        } else {
            3_600_000
        },
    );
    let change = async {
        match choice {
            0 => users.create(user).await.map(drop),
            1 => users
                .with_ttl(Duration::from_millis(ttl))
                .create(user)
                .await
                .map(drop),
            2 => users.replace(user).await.map(drop),
            3 => users.upsert(user).await.map(drop),
            4 => users
                .update(user.id)
                .set(User::EMAIL, user.email)
                .await
                .map(drop),
            5 => users.delete(user.id).await.map(drop),
            _ => users.find(User::AGE.ge(age)).list().await.map(|found| {
                ledger.require(found.iter().all(|user| user.age >= age), || {
                    "a query gave a row that does not match".to_owned()
                });
            }),
        }
    };
    ledger.call("churn", rng, change).await;
}
