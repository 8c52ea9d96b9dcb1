//! `redis-orm tables`.

use std::collections::{BTreeMap, BTreeSet};

use clap::Subcommand;
use redis_orm::{Db, IndexInfo};
use redis_orm_console::typed;

use crate::failure::{Failure, Outcome};
use crate::terminal::{Terminal, brief, lifetime, or_dash, row};

#[derive(Subcommand)]
pub enum Tables {
    /// List the tables, with their counts and indexes
    List,
    /// Show a page of a table's records, or one record
    Show {
        name: String,
        /// Its id, or the value of a unique field
        #[arg(allow_negative_numbers = true)]
        id: Option<String>,
        /// Only the records that have this value in an indexed field
        #[arg(long = "where", value_name = "FIELD=VALUE", conflicts_with = "id")]
        filter: Option<String>,
        /// The cursor that the page before gave
        #[arg(
            long,
            value_name = "CURSOR",
            conflicts_with = "id",
            overrides_with = "after",
            allow_hyphen_values = true
        )]
        after: Option<String>,
        /// The most to list
        #[arg(long, default_value_t = 20)]
        limit: usize,
    },
    /// Reclaim the index entries of expired records, in one table or in all
    Sweep { name: Option<String> },
}

pub async fn run(db: &Db, command: Tables, terminal: Terminal) -> Outcome {
    match command {
        Tables::List => {
            let tables = db.tables().await?;
            terminal.show(&tables, |text| {
                text.headings(&["TABLE", "RECORDS", "TO SWEEP", "SHARDS", "INDEXES"]);
                for table in &tables {
                    let indexes: Vec<_> = table.indexes.iter().map(index).collect();
                    row!(
                        text,
                        table.name,
                        table.records,
                        table.expired,
                        table.shards,
                        indexes.join("; ")
                    );
                }
            })
        }
        Tables::Show {
            name, id: Some(id), ..
        } => {
            let (record, index) = typed::record(&db.stored_table(&name).await?, &id)
                .await?
                .ok_or_else(|| Failure::not_found(&name, &id))?;
            terminal.show(&record, |text| {
                if let Some(index) = index {
                    text.line(format!("The record {} has that as its {index}.", record.id));
                }
                record
                    .fields
                    .iter()
                    .for_each(|(field, value)| row!(text, field, value));
                if record.ttl_ms.is_some() {
                    text.line(format!("It expires in {}.", lifetime(record.ttl_ms)));
                }
            })
        }
        Tables::Show {
            name,
            id: None,
            filter,
            after,
            limit,
        } => {
            let (table, after) = (db.stored_table(&name).await?, after.as_deref());
            let page = match filter.as_ref().map(|filter| filter.split_once('=')) {
                None => table.page(after, limit).await?,
                Some(Some((index, value))) => {
                    typed::matches(&table, index, value, after, limit).await?
                }
                Some(None) => return Err(Failure::bad_input("--where takes FIELD=VALUE")),
            };
            terminal.show(&page, |text| {
                let fields: BTreeSet<_> = page
                    .rows
                    .iter()
                    .flat_map(|record| record.fields.keys().map(String::as_str))
                    .collect();
                text.row(
                    ["RECORD", "EXPIRES IN"]
                        .into_iter()
                        .chain(fields.iter().copied()),
                );
                for record in &page.rows {
                    let values = fields
                        .iter()
                        .map(|field| or_dash(record.fields.get(*field).map(|value| brief(value))));
                    text.row(
                        [record.id.clone(), lifetime(record.ttl_ms)]
                            .into_iter()
                            .chain(values),
                    );
                }
                text.more(page.next.as_ref());
            })
        }
        Tables::Sweep { name } => {
            let names = match name {
                Some(name) => vec![name],
                None => db
                    .tables()
                    .await?
                    .into_iter()
                    .map(|table| table.name)
                    .collect(),
            };
            let mut swept = BTreeMap::new();
            for name in names {
                let records = db.stored_table(&name).await?.sweep().await?;
                swept.insert(name, records);
            }
            terminal.show(&swept, |text| {
                text.headings(&["TABLE", "SWEPT"]);
                swept
                    .iter()
                    .for_each(|(name, records)| row!(text, name, records));
            })
        }
    }
}

fn index(index: &IndexInfo) -> String {
    let notes = match (index.unique, index.ready) {
        (false, true) => "",
        (true, true) => " (unique)",
        (false, false) => " (needs migrate)",
        (true, false) => " (unique, needs migrate)",
    };
    format!("{}{notes}", index.name)
}
