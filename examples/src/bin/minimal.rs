//! The three macros, with only `redis-orm`, `serde` and `tokio`. Give it a server's URL.

use std::convert::Infallible;

use redis_orm::prelude::*;
use serde::{Deserialize, Serialize};

#[model(unique = "name", exclude = ["output"])]
struct Task {
    name: String,
    output: String,
}

#[cached(origin = Squares)]
#[derive(Serialize, Deserialize)]
struct Square {
    id: u32,
    area: u32,
}

struct Squares;

impl Origin<Square> for Squares {
    type Error = Infallible;

    async fn load(&self, &id: &u32) -> Result<Option<Square>, Infallible> {
        Ok(Some(Square { id, area: id * id }))
    }
}

struct A;

impl Job for A {
    type Output = ();

    async fn perform(self, cx: &JobContext) -> JobResult<()> {
        let square = cx.db().cache::<Square>(Squares).get(&7).await?;
        let output = square.map_or(0, |square| square.area).to_string();
        cx.db()
            .table()
            .replace(Task {
                name: "square".to_owned(),
                output,
            })
            .await?;
        Ok(())
    }
}

struct B;

impl Job for B {
    type Output = ();

    async fn perform(self, cx: &JobContext) -> JobResult<()> {
        for task in cx
            .db()
            .table::<Task>()
            .find(Task::NAME.eq("square"))
            .list()
            .await?
        {
            println!("{} gave {}", task.name, task.output);
        }
        Ok(())
    }
}

workflow! { run A; run B after [A]; }

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::args().nth(1).ok_or("usage: minimal REDIS_URL")?;
    let db = Db::builder(url)
        .prefix("redis-orm-minimal")
        .connect()
        .await?;
    let run = db.start(Flow).await?;
    Worker::new(&db)
        .register::<Flow>(())
        .run_until_idle()
        .await?;
    println!("the run is {}", run.wait().await?.status);
    Ok(())
}
