//! A table of codes in SQLite, with a composite key, behind a cache.

use anyhow::Result;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;

#[cached(origin = Codes, key = ["kind", "code"], ttl = "1h")]
#[derive(Debug, Serialize, Deserialize, sqlx::FromRow)]
struct Code {
    kind: String,
    code: String,
    label: String,
}

struct Codes(SqlitePool);

impl Origin<Code> for Codes {
    type Error = sqlx::Error;

    async fn load(&self, (kind, code): &(String, String)) -> sqlx::Result<Option<Code>> {
        let query = sqlx::query_as("SELECT * FROM codes WHERE kind = ? AND code = ?");
        query.bind(kind).bind(code).fetch_optional(&self.0).await
    }
}

impl WriteOrigin<Code> for Codes {
    async fn create(&self, new: Code) -> sqlx::Result<Code> {
        let query = sqlx::query_as("INSERT INTO codes VALUES (?, ?, ?) RETURNING *");
        query
            .bind(new.kind)
            .bind(new.code)
            .bind(new.label)
            .fetch_one(&self.0)
            .await
    }

    async fn save(&self, changed: Code) -> sqlx::Result<Code> {
        let query =
            sqlx::query_as("UPDATE codes SET label = ? WHERE kind = ? AND code = ? RETURNING *");
        query
            .bind(changed.label)
            .bind(changed.kind)
            .bind(changed.code)
            .fetch_one(&self.0)
            .await
    }

    async fn delete(&self, (kind, code): &(String, String)) -> sqlx::Result<()> {
        let query = sqlx::query("DELETE FROM codes WHERE kind = ? AND code = ?");
        query.bind(kind).bind(code).execute(&self.0).await.map(drop)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let pool = examples::sqlite(
        "CREATE TABLE codes (kind TEXT, code TEXT, label TEXT, PRIMARY KEY (kind, code));
         INSERT INTO codes VALUES ('country', 'FR', 'France'), ('country', 'TR', 'Turkey');",
    )
    .await?;
    let codes = Db::temporary().await?.cache::<Code>(Codes(pool));
    let country = |code: &str| ("country".to_owned(), code.to_owned());
    let show = async |code| -> Result<()> {
        let row = codes.get(&country(code)).await?;
        let label = row.as_ref().map_or("no such code", |row| &row.label);
        println!("{code}: {label} (loads so far: {})", codes.stats().loads);
        Ok(())
    };

    for code in ["TR", "TR", "XX", "XX"] {
        show(code).await?;
    }

    let (kind, code) = country("TR");
    codes
        .save(Code {
            kind,
            code,
            label: "Türkiye".to_owned(),
        })
        .await?;
    show("TR").await?;

    let found = codes.get_many(["FR", "TR", "XX"].map(country)).await?;
    println!(
        "{} of 3 exist (loads so far: {})",
        found.len(),
        codes.stats().loads
    );
    Ok(())
}
