//~ `Note` has a generated id, so `upsert` would always add a copy
//~ use `create`
use redis_orm::prelude::*;

#[model]
struct Note {
    text: String,
}

async fn mistake(db: Db, note: Note) -> redis_orm::Result<()> {
    db.table::<Note>().upsert(note).await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
