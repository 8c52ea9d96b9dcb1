//! `redis-orm caches`.

use redis_orm::{Db, StoredCache};
use redis_orm_console::typed;
use serde_json::json;

use crate::args::Caches;
use crate::failure::{Failure, Outcome};
use crate::terminal::{Terminal, lifetime, row};

pub async fn run(db: &Db, place: &str, command: Caches, terminal: Terminal) -> Outcome {
    match command {
        Caches::List => {
            let names = db.cache_names().await?;
            terminal.show(&names, |text| names.iter().for_each(|name| text.line(name)))
        }
        Caches::Show {
            name,
            key: Some(key),
            ..
        } => {
            let entry = typed::entry(&known(db, &name).await?, &key)
                .await?
                .ok_or_else(|| Failure::not_found(&name, &key))?;
            terminal.show(&entry, |text| {
                row!(text, "holds", entry.state);
                row!(text, "expires in", lifetime(entry.ttl_ms));
                if let Some((shown, all)) = entry.excerpt() {
                    row!(text, "elements shown", format!("{shown} of {all}"));
                }
                let value = entry.value.as_ref().map(|value| format!("{value:#}"));
                value
                    .iter()
                    .flat_map(|value| value.lines())
                    .for_each(|line| text.line(line));
            })
        }
        Caches::Show {
            name,
            key: None,
            after,
        } => {
            let page = typed::entries(&known(db, &name).await?, after.as_deref()).await?;
            terminal.show(&page, |text| {
                text.headings(&["KEY", "HOLDS", "EXPIRES IN"]);
                page.rows
                    .iter()
                    .for_each(|entry| row!(text, entry.key, entry.state, lifetime(entry.ttl_ms)));
                text.more(page.next.as_ref());
            })
        }
        Caches::Clear { name, key, consent } => {
            let cache = db.stored_cache(&name);
            let dropped = if let Some(key) = &key {
                let entry = typed::entry(&cache, key).await?;
                let entry = entry.ok_or_else(|| Failure::not_found(&name, key))?;
                let (what, key) = match &entry.element_of {
                    Some(owner) => ("the whole list of ", owner),
                    None => ("", &entry.key),
                };
                consent.ask(format!(
                    "Drop {what}{key:?} from the cache {name} ({place})?"
                ))?;
                usize::from(cache.invalidate(key).await?)
            } else {
                consent.ask(format!("Drop every entry of the cache {name} ({place})?"))?;
                cache.clear().await?
            };
            if dropped == 0 {
                known(db, &name).await?;
            }
            terminal.show(&json!({ "dropped": dropped }), |text| {
                text.line(format!("Entries dropped: {dropped}"))
            })
        }
        Caches::DropTag {
            name,
            value,
            consent,
        } => {
            consent.ask(format!(
                "Drop every entry whose tag {name} is {value:?} ({place})?"
            ))?;
            if !typed::invalidate_tag(db, &name, &value).await? {
                return Err(Failure::not_found(&format!("tag {name}"), &value));
            }
            terminal.show(&json!({ "dropped": true }), |text| text.line("Tag dropped"))
        }
    }
}

async fn known(db: &Db, name: &str) -> Outcome<StoredCache> {
    let names = db.cache_names().await?;
    names
        .iter()
        .find(|known| *known == name)
        .map(|name| db.stored_cache(name))
        .ok_or_else(|| Failure::not_found("cache", name))
}
