//! `redis-orm tables`.

use std::collections::{BTreeMap, BTreeSet};

use redis_orm::{Db, IndexInfo};
use redis_orm_console::typed;

use crate::args::Tables;
use crate::failure::{Failure, Outcome};
use crate::terminal::{Terminal, brief, lifetime, or_dash, row};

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
            let record = typed::record(&db.stored_table(&name).await?, &id)
                .await?
                .ok_or_else(|| Failure::not_found(&name, &id))?;
            terminal.show(&record, |text| {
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
            after,
            limit,
        } => {
            let page = db
                .stored_table(&name)
                .await?
                .page(after.as_deref(), limit)
                .await?;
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
