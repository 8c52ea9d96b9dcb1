//! Each owner's pets as one cached list, kept right around SQL transactions.

use anyhow::Result;
use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};
use sqlx::SqlitePool;

#[cached(origin = Pets, list_by = "owner", key = "id")]
#[derive(Debug, Serialize, Deserialize, sqlx::FromRow)]
struct Pet {
    owner: i64,
    id: i64,
    name: String,
}

struct Pets(SqlitePool);

impl Origin<Pet> for Pets {
    type Error = sqlx::Error;

    async fn load(&self, (owner, id): &(i64, i64)) -> sqlx::Result<Option<Pet>> {
        let query = sqlx::query_as("SELECT * FROM pets WHERE owner = ? AND id = ?");
        query.bind(owner).bind(id).fetch_optional(&self.0).await
    }
}

impl ListOrigin<Pet> for Pets {
    async fn load_list(&self, owner: &i64) -> sqlx::Result<Vec<Pet>> {
        sqlx::query_as("SELECT * FROM pets WHERE owner = ?")
            .bind(owner)
            .fetch_all(&self.0)
            .await
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    // The foreign key is checked at the commit, so a move to an unknown owner fails there.
    let pool = examples::sqlite(
        "CREATE TABLE owners (id INTEGER PRIMARY KEY);
         CREATE TABLE pets (
             owner INTEGER REFERENCES owners DEFERRABLE INITIALLY DEFERRED,
             id INTEGER, name TEXT, PRIMARY KEY (owner, id));
         INSERT INTO owners VALUES (1), (2);
         INSERT INTO pets VALUES (1, 1, 'Rex');",
    )
    .await?;
    let db = Db::temporary().await?;
    let pets = db.cache::<Pet>(Pets(pool.clone()));
    let show = async |event: &str| -> Result<()> {
        let (first, second) = (pets.list(1).await?, pets.list(2).await?);
        let [first, second] =
            [&first, &second].map(|list| list.iter().map(|pet| &pet.name).collect::<Vec<_>>());
        println!(
            "{event}: {first:?} and {second:?} (loads so far: {})",
            pets.stats().loads
        );
        Ok(())
    };
    show("at first").await?;

    let kit = Pet {
        owner: 1,
        id: pets.next_id(1).await?,
        name: "Kit".to_owned(),
    };
    let insert = sqlx::query_as("INSERT INTO pets VALUES (?, ?, ?) RETURNING *");
    pets.save_with(
        &kit,
        insert
            .bind(kit.owner)
            .bind(kit.id)
            .bind(&kit.name)
            .fetch_one(&pool),
    )
    .await?;
    show("one added").await?;

    for (from, to) in [(1, 2), (2, 99)] {
        let mut tx = pool.begin().await?;
        let update = sqlx::query("UPDATE pets SET owner = ? WHERE owner = ? AND id = 1");
        update.bind(to).bind(from).execute(&mut *tx).await?;
        let guard = db.guard().entry(&pets, (from, 1)).entry(&pets, (to, 1));
        match guard.commit(tx.commit()).await {
            Ok(()) => show("moved").await?,
            Err(redis_orm::Error::Origin { .. }) => show("rolled back").await?,
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
