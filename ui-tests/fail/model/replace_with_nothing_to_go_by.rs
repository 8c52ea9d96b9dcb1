//~ `replace` would always add a copy
use redis_orm::prelude::*;

#[model]
struct Note {
    text: String,
}

async fn mistake(db: Db, note: Note) -> redis_orm::Result<()> {
    db.table::<Note>().replace(note).await?;
    Ok(())
}

fn main() {
    let _ = mistake;
}
