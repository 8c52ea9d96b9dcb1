//! The record that the cache rows use, and its origins.

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;

macro_rules! records {
    ($($name:ident: $($option:ident = $value:tt),*;)*) => {$(
        #[cached($($option = $value),*)]
        #[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
        pub struct $name {
            pub id: u32,
            pub name: String,
            pub email: String,
            pub city: String,
            pub status: u8,
            pub age: u32,
            pub score: f64,
            pub created: i64,
            pub text: String,
        }

        impl $name {
            pub fn new(id: u32) -> Self {
                Self {
                    id,
                    name: format!("user {id}"),
                    email: format!("user{id}@example.com"),
                    city: format!("city {}", id % 100),
                    status: (id % 3) as u8,
                    age: 18 + id % 60,
                    score: f64::from(id) / 7.0,
                    created: 1_700_000_000 + i64::from(id),
                    text: format!("{id:048}"),
                }
            }
        }
    )*};
}
records! {
    User: origin = Made;
    NearUser: origin = Made, near = 10_000;
    TaggedUser: origin = Made, tags = ["id"], reads = [Setting];
    Member: origin = Members, list_by = "status";
}

/// The table that `TaggedUser` follows.
#[model]
pub struct Setting {
    id: u32,
}

/// An origin that makes each row up, and keeps nothing.
pub struct Made;

macro_rules! made {
    ($($name:ident),*) => {$(
        impl Origin<$name> for Made {
            type Error = anyhow::Error;

            async fn load(&self, id: &u32) -> anyhow::Result<Option<$name>> {
                Ok(Some($name::new(*id)))
            }
        }
    )*};
}
made!(User, NearUser, TaggedUser);

/// One list in SQLite, in memory.
#[derive(Clone)]
pub struct Members(SqlitePool);

type Columns = (u8, u32, String, String, String, u32, f64, i64, String);

fn member((status, id, name, email, city, age, score, created, text): Columns) -> Member {
    Member {
        id,
        name,
        email,
        city,
        status,
        age,
        score,
        created,
        text,
    }
}

impl Members {
    pub async fn with(count: u32) -> sqlx::Result<Self> {
        let pool = sqlx::sqlite::SqlitePoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .connect("sqlite::memory:")
            .await?;
        let table = "CREATE TABLE members (status INT, id INT, name, email, city, age INT, score REAL, created INT, text, PRIMARY KEY (status, id)) WITHOUT ROWID";
        sqlx::raw_sql(table).execute(&pool).await?;
        let members = Self(pool);
        for id in 0..count {
            members
                .save(Member {
                    status: 0,
                    ..Member::new(id)
                })
                .await?;
        }
        Ok(members)
    }
}

impl Origin<Member> for Members {
    type Error = sqlx::Error;

    async fn load(&self, (status, id): &(u8, u32)) -> sqlx::Result<Option<Member>> {
        let query = sqlx::query_as("SELECT * FROM members WHERE status = ? AND id = ?");
        Ok(query
            .bind(status)
            .bind(id)
            .fetch_optional(&self.0)
            .await?
            .map(member))
    }
}

impl ListOrigin<Member> for Members {
    async fn load_list(&self, status: &u8) -> sqlx::Result<Vec<Member>> {
        let query = sqlx::query_as("SELECT * FROM members WHERE status = ? ORDER BY id");
        Ok(query
            .bind(status)
            .fetch_all(&self.0)
            .await?
            .into_iter()
            .map(member)
            .collect())
    }
}

impl WriteOrigin<Member> for Members {
    async fn create(&self, new: Member) -> sqlx::Result<Member> {
        self.save(new).await
    }

    async fn save(&self, row: Member) -> sqlx::Result<Member> {
        let query = sqlx::query("REPLACE INTO members VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)");
        let query = query
            .bind(row.status)
            .bind(row.id)
            .bind(&row.name)
            .bind(&row.email)
            .bind(&row.city);
        query
            .bind(row.age)
            .bind(row.score)
            .bind(row.created)
            .bind(&row.text)
            .execute(&self.0)
            .await?;
        Ok(row)
    }

    async fn delete(&self, (status, id): &(u8, u32)) -> sqlx::Result<()> {
        let query = sqlx::query("DELETE FROM members WHERE status = ? AND id = ?");
        query.bind(status).bind(id).execute(&self.0).await.map(drop)
    }
}
