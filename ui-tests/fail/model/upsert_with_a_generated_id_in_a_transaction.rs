//~ `Note` has a generated id, so `upsert` would always add a copy
use redis_orm::prelude::*;

#[model]
struct Note {
    text: String,
}

async fn mistake(db: Db, note: Note) -> redis_orm::Result<()> {
    let mut tx = db.transaction();
    tx.upsert(&db.table::<Note>(), note);
    tx.commit().await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
