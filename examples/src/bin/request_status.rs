//! A table for each request, in which a unit's latest status takes the place of its last.

use redis_orm::prelude::*;

#[derive(Debug, Clone, Copy, PartialEq, Field)]
enum Status {
    Running,
    Success,
    Failure,
}

#[model(unique = "name", exclude = ["output"], ttl = "1d")]
struct Unit {
    name: String,
    status: Status,
    output: String,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = Db::temporary().await?;
    for (request, name, status, output) in [
        (41, "fetch", Status::Running, ""),
        (41, "render", Status::Running, ""),
        (42, "fetch", Status::Running, ""),
        (41, "fetch", Status::Success, "3 files"),
        (41, "render", Status::Failure, "no such font"),
    ] {
        let unit = Unit {
            name: name.into(),
            status,
            output: output.into(),
        };
        db.scope(request).table().replace(unit).await?;
    }

    for request in db.scopes().await? {
        let units = db.scope(&request).table::<Unit>();
        println!(
            "request {request}: {} running",
            units.find(Unit::STATUS.eq(Status::Running)).count().await?
        );
        for unit in units
            .find(Unit::STATUS.ne(Status::Running))
            .order_by(Unit::NAME.asc())
            .list()
            .await?
        {
            println!("  {}: {:?}, {}", unit.name, unit.status, unit.output);
        }
    }

    db.scope(41).clear().await?;
    println!("left: {:?}", db.scopes().await?);
    Ok(())
}
