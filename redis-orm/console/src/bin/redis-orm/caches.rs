//! `redis-orm caches`.

use clap::Subcommand;
use redis_orm::{Db, StoredCache};
use redis_orm_console::typed;
use serde_json::json;

use crate::args::Consent;
use crate::failure::{Failure, Outcome};
use crate::terminal::{Terminal, lifetime, or_dash, row};

#[derive(Subcommand)]
pub enum Caches {
    /// List the caches that have entries
    List,
    /// Show a page of a cache's entries, or one entry
    Show {
        name: String,
        /// The parts of a composite key are joined with `:`; for a whole list, give its owner
        #[arg(allow_negative_numbers = true)]
        key: Option<String>,
        /// The cursor that the page before gave
        #[arg(
            long,
            value_name = "CURSOR",
            conflicts_with = "key",
            overrides_with = "after"
        )]
        after: Option<String>,
    },
    /// Show a page of the elements of a list
    Elements {
        name: String,
        /// The list's owner
        #[arg(allow_negative_numbers = true)]
        key: String,
        /// The cursor that the page before gave
        #[arg(long, value_name = "CURSOR", overrides_with = "after")]
        after: Option<String>,
    },
    /// Drop all of a cache's entries, or one; for an element, its whole list
    Clear {
        name: String,
        #[arg(allow_negative_numbers = true)]
        key: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Drop the entries of all caches that have a tag, such as `org 7`
    DropTag {
        name: String,
        #[arg(allow_negative_numbers = true)]
        value: String,
        #[command(flatten)]
        consent: Consent,
    },
}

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
                    row!(
                        text,
                        "elements shown",
                        format!("{shown} of {all}; `caches elements` shows all")
                    );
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
        Caches::Elements { name, key, after } => {
            let cache = known(db, &name).await?;
            let list = typed::entry(&cache, &key).await?;
            let list = list.ok_or_else(|| Failure::not_found(&name, &key))?;
            let page = cache.elements(&list.key, after).await?;
            terminal.show(&page, |text| {
                text.headings(&["KEY", "HOLDS", "VALUE"]);
                for element in &page.rows {
                    row!(
                        text,
                        element.key,
                        element.state,
                        or_dash(element.value.as_ref())
                    );
                }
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
