//! The record of every row.

use std::ops::Range;

use anyhow::Result;
use redis_orm::prelude::*;
use testkit::Server;

#[derive(Debug, Clone, Copy, PartialEq, Field)]
pub enum Status {
    Active,
    Idle,
    Closed,
}

/// Declares a model of the table `Person` with these further options. Every such model has the same fields.
macro_rules! person_model {
    ($(#[$attribute:meta])* $visibility:vis $name:ident, $($options:tt)*) => {
        $(#[$attribute])*
        #[redis_orm::model(name = "Person", $($options)*)]
        #[derive(Debug, Clone, PartialEq)]
        $visibility struct $name {
            pub id: u64,
            pub name: String,
            pub email: String,
            pub city: String,
            pub status: $crate::model::person::Status,
            pub age: u32,
            pub score: f64,
            pub joined: u64,
            pub note: String,
        }
    };
}
pub(crate) use person_model;

person_model!(pub Person, unique = "email", index = ["city", "status", "age"]);

/// `rom_peer.py` makes the same.
pub fn person(n: usize) -> Person {
    Person {
        id: n as u64,
        name: format!("Person {n}"),
        email: format!("person{n}@example.com"),
        city: city(n),
        status: [Status::Active, Status::Idle, Status::Closed][n % 3],
        age: 18 + (n / 300 * 37 % 60) as u32,
        score: n as f64 / 8.0,
        joined: 1_700_000_000 + n as u64,
        note: "x".repeat(48),
    }
}

pub fn city(n: usize) -> String {
    format!("city{}", n % 100)
}

/// An empty table on an emptied server.
pub async fn fresh(server: &Server) -> Table<Person> {
    empty(server);
    server.connect().await.table()
}

pub fn empty(server: &Server) {
    server.run::<()>(&["FLUSHALL", "SYNC"]);
}

pub async fn load(people: &Table<Person>, ids: Range<usize>) -> Result<()> {
    for result in people.create_many(ids.map(person)).await? {
        result?;
    }
    Ok(())
}
