//! Random writes, expiries and queries, on a table and on a `Vec`.

use std::cmp::Ordering;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use futures_util::TryStreamExt;
use redis_orm::prelude::*;
use redis_orm::{Error, Query};
use testkit::Bed;

use crate::fixtures::*;

const BRIEF: Duration = Duration::from_millis(2);
const TEXTS: [&str; 7] = ["", "a", "a\0", "a\u{1}b", "ab", "b:{", "é"];
const WORDS: [&str; 4] = ["ink", "inkjet", "jam", "jet"];
const NUMBERS: [i64; 6] = [i64::MIN, -300, -1, 0, 2, 1 << 53];
const STATUSES: [Option<Status>; 5] = [
    None,
    Some(Status::Waiting),
    Some(Status::Running),
    Some(Status::Success),
    Some(Status::Failure),
];

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

/// The same test for each way of declaring the table; `$codes` is whether `code` is unique.
macro_rules! oracle {
    ($name:ident, $codes:literal, $shards:literal, $($options:tt)*) => {
        mod $name {
            use super::*;

            #[model(name = "item", $($options)*)]
            #[derive(Debug, Clone, PartialEq)]
            struct Item {
                id: i16, code: Option<u8>, text: String, number: i64, status: Option<Status>, tags: Vec<String>,
                #[field(words)] note: String,
            }

            /// An item in a program that has no index.
            #[model(name = "item", index = [], shards = $shards)]
            struct OldItem { id: i16, number: i64, status: Option<Status>, note: String }

            type Test = Box<dyn Fn(&Item) -> bool>;
            type Comparison = Box<dyn Fn(&Item, &Item) -> Ordering>;

            fn item(rng: &mut Rng) -> Item {
                Item {
                    id: rng.i16(-40..40),
                    code: rng.bool().then(|| rng.u8(..40)),
                    text: pick(rng, &TEXTS).into(),
                    number: pick(rng, &NUMBERS),
                    status: pick(rng, &STATUSES),
                    tags: (0..rng.usize(..3)).map(|_| pick(rng, &TEXTS).into()).collect(),
                    note: Vec::from_iter((0..rng.usize(..4)).map(|_| pick(rng, &WORDS))).join(" "),
                }
            }

            fn filter(rng: &mut Rng, depth: u8) -> (Filter<Item>, Test) {
                let (a, b) = (item(rng), item(rng));
                match rng.u8(..if depth == 0 { 8 } else { 15 }) {
                    0 => compare!(rng, a, b, ID, id),
                    1 => compare!(rng, a, b, CODE, code),
                    2 => compare!(rng, a, b, TEXT, text),
                    3 => compare!(rng, a, b, NUMBER, number),
                    4 => compare!(rng, a, b, STATUS, status),
                    5 => (Item::TEXT.starts_with(&a.text), Box::new(move |item| item.text.starts_with(&a.text))),
                    6 => (Item::TAGS.contains(&a.text), Box::new(move |item| item.tags.contains(&a.text))),
                    7 if rng.bool() => (Filter::all(), Box::new(|_| true)),
                    7 => {
                        let is_prefix = rng.bool();
                        let filter = if is_prefix { Item::NOTE.matches_prefix(&a.note) } else { Item::NOTE.matches(&a.note) };
                        (filter, Box::new(move |item| {
                            let wanted = Vec::from_iter(a.note.split_whitespace());
                            !wanted.is_empty() && wanted.iter().enumerate().all(|(at, wanted_word)| {
                                let is_open = is_prefix && at + 1 == wanted.len();
                                item.note.split(' ').any(|word| word == *wanted_word || (is_open && word.starts_with(wanted_word)))
                            })
                        }))
                    }
                    choice => {
                        let ((f, p), (g, q)) = (filter(rng, depth - 1), filter(rng, depth - 1));
                        match choice {
                            8 => (f.not(), Box::new(move |item| !p(item))),
                            9 | 10 => (f.or(g), Box::new(move |item| p(item) || q(item))),
                            _ => (f.and(g), Box::new(move |item| p(item) && q(item))),
                        }
                    }
                }
            }

            fn order(rng: &mut Rng, mut query: Query<Item>, rows: &mut [Item]) -> Query<Item> {
                let mut keys: Vec<(Comparison, bool)> = Vec::new();
                let mut fields = [0, 1, 2, 3];
                rng.shuffle(&mut fields);
                for field in &fields[..pick(rng, &[0, 1, 1, 1, 2, 2, 3])] {
                    let down = rng.bool();
                    let (sorts, compare): (_, Comparison) = match field {
                        0 => ([Item::ID.asc(), Item::ID.desc()], Box::new(|a, b| a.id.cmp(&b.id))),
                        1 => ([Item::TEXT.asc(), Item::TEXT.desc()], Box::new(|a, b| a.text.cmp(&b.text))),
                        2 => ([Item::CODE.asc(), Item::CODE.desc()], Box::new(|a, b| a.code.cmp(&b.code))),
                        _ => ([Item::STATUS.asc(), Item::STATUS.desc()], Box::new(|a, b| a.status.cmp(&b.status))),
                    };
                    query = query.order_by(sorts[usize::from(down)]);
                    keys.push((compare, down));
                }
                keys.push((Box::new(|a, b| a.id.cmp(&b.id)), keys.last().is_some_and(|key| key.1)));
                rows.sort_by(|a, b| {
                    let each = keys.iter().map(|(compare, down)| if *down { compare(b, a) } else { compare(a, b) });
                    each.fold(Ordering::Equal, Ordering::then)
                });
                query
            }

            async fn write(rng: &mut Rng, db: &Db, table: &Table<Item>, rows: &mut Vec<Item>) {
                let new = item(rng);
                let is_rival = |row: &Item| $codes && row.id != new.id && row.code.is_some() && row.code == new.code;
                let (exists, collides) = (rows.iter().any(|row| row.id == new.id), rows.iter().any(is_rival));
                let table = if rng.u8(..4) == 0 { table.with_ttl(HOUR) } else { table.clone() };
                if exists && rng.u8(..6) == 0 {
                    let old = db.table::<OldItem>().update(new.id);
                    old.set(OldItem::NOTE, &new.note).set(OldItem::NUMBER, new.number).set(OldItem::STATUS, new.status).await.unwrap();
                    let row = rows.iter_mut().find(|row| row.id == new.id).unwrap();
                    return (row.note, row.number, row.status) = (new.note, new.number, new.status);
                }
                let stored = table.get(new.id).await.unwrap();
                assert_eq!(stored.as_deref(), rows.iter().find(|row| row.id == new.id));
                let choice = rng.u8(..12);
                let result = match choice {
                    0..3 => table.create(new.clone()).await,
                    3 => {
                        let mut results = table.create_many([new.clone(), new.clone()]).await.unwrap();
                        assert!(results.pop().unwrap().is_err());
                        results.remove(0)
                    }
                    4 | 5 => table.upsert(new.clone()).await,
                    6 => table.modify(new.id, |row| *row = new.clone()).await,
                    7 => {
                        let update = || table.update(new.id).set(Item::NUMBER, 7);
                        if let Some(stored) = stored {
                            refused!(update().if_match("\"old\"").await, Error::Conflict { .. });
                            update().set(Item::NUMBER, stored.number).if_match(stored.etag()).await.unwrap();
                        }
                        let change = |row: &mut Item| {
                            *row = new.clone();
                            Ok(())
                        };
                        table.try_modify(new.id, change).await
                    }
                    8 => {
                        let replaced = table.replace(new.clone()).await.unwrap();
                        assert_eq!(replaced.removed.len(), usize::from(exists) + usize::from(collides));
                        rows.retain(|row| !is_rival(row) && row.id != new.id);
                        return rows.push(new);
                    }
                    _ => {
                        let found = match choice {
                            9 => table.delete(new.id).await,
                            10 => table.expire_at(new.id, SystemTime::now() - HOUR).await,
                            _ => {
                                let found = table.expire(new.id, BRIEF).await;
                                // Redis may drop the key in the deadline's own millisecond, when the record still counts.
                                tokio::time::sleep(BRIEF * 2).await;
                                found
                            }
                        };
                        assert_eq!(found.unwrap(), exists);
                        gone(db, &table.key(new.id)).await;
                        return rows.retain(|row| row.id != new.id);
                    }
                };
                match choice {
                    0..4 if exists => _ = refused!(result, Error::Exists { .. }),
                    6 | 7 if !exists => _ = refused!(result, Error::NotFound { .. }),
                    _ if collides => _ = refused!(result, Error::Unique { .. }),
                    _ => {
                        rows.retain(|row| row.id != new.id);
                        rows.push(result.unwrap().into_inner());
                    }
                }
            }

            async fn aggregate(rng: &mut Rng, query: Query<Item>, rows: &[Item]) {
                let codes = || rows.iter().filter_map(|row| row.code);
                match rng.u8(..7) {
                    0 => {
                        let sum: i128 = rows.iter().map(|row| i128::from(row.number)).sum();
                        match i64::try_from(sum) {
                            Ok(sum) => assert_eq!(query.sum(Item::NUMBER).await.unwrap(), sum),
                            Err(_) => _ = refused!(query.sum(Item::NUMBER).await, Error::Overflow { .. }),
                        }
                    }
                    1 => {
                        let mean = codes().map(f64::from).sum::<f64>() / codes().count() as f64;
                        assert_eq!(query.avg(Item::CODE).await.unwrap(), Some(mean).filter(|mean| !mean.is_nan()));
                    }
                    2 => assert_eq!(query.min(Item::CODE).await.unwrap(), codes().min()),
                    3 => assert_eq!(query.max(Item::STATUS).await.unwrap(), rows.iter().filter_map(|row| row.status).max()),
                    4 => {
                        let mut counts = std::collections::BTreeMap::new();
                        rows.iter().for_each(|row| *counts.entry(row.status).or_insert(0) += 1);
                        assert_eq!(query.count_by(Item::STATUS).await.unwrap(), Vec::from_iter(counts));
                    }
                    _ => {
                        let selected = Vec::from_iter(rows.iter().map(|row| (row.code, row.note.clone())));
                        assert_eq!(query.select((Item::CODE, Item::NOTE)).await.unwrap(), selected);
                    }
                }
            }

            /// A filter on the first fields of the composite indexes.
            fn leading(rng: &mut Rng) -> (Filter<Item>, Test) {
                let texts = Vec::from_iter((0..rng.usize(1..4)).map(|_| pick(rng, &TEXTS)));
                let statuses = Vec::from_iter((0..rng.usize(..4)).map(|_| pick(rng, &STATUSES)));
                let (mut filter, (more, test)) = match rng.u8(..3) {
                    0 => (Item::TEXT.any_of(&texts), filter(rng, 0)),
                    _ => (Item::TEXT.any_of(&texts), (Filter::all(), Box::new(|_: &Item| true) as Test)),
                };
                if !statuses.is_empty() {
                    filter = filter.and(Item::STATUS.any_of(&statuses));
                }
                (filter.and(more), Box::new(move |item| {
                    texts.contains(&&*item.text) && (statuses.is_empty() || statuses.contains(&item.status)) && test(item)
                }))
            }

            async fn ask(rng: &mut Rng, table: &Table<Item>, all: &mut Vec<Item>) {
                let (filter, test) = if rng.u8(..3) == 0 { leading(rng) } else { filter(rng, 2) };
                let mut rows: Vec<Item> = all.iter().filter(|row| test(row)).cloned().collect();
                let query = order(rng, table.find(filter), &mut rows);
                let plain = |records: Vec<Record<Item>>| records.into_iter().map(Record::into_inner).collect::<Vec<_>>();
                assert_eq!(query.clone().count().await.unwrap(), rows.len());
                assert_eq!(plain(query.clone().stream().try_collect().await.unwrap()), rows);

                aggregate(rng, query.clone(), &rows).await;
                let (mut paged, mut cursor, size) = (Vec::new(), None, rng.usize(3..20));
                for _ in 0..rows.len().div_ceil(size).max(1) {
                    let rest = query.clone().after(&cursor);
                    assert_eq!(rest.clone().count().await.unwrap(), rows.len() - paged.len());
                    let page = rest.limit(size).page().await.unwrap();
                    paged.extend(plain(page.rows));
                    cursor = page.next;
                }
                assert_eq!((&paged, cursor), (&rows, None));

                let (offset, limit) = (rng.usize(..rows.len() + 2), rng.usize(..5));
                let window: Vec<Item> = rows.into_iter().skip(offset).take(limit).collect();
                let query = query.offset(offset).limit(limit);
                assert_eq!(plain(query.clone().list().await.unwrap()), window);
                aggregate(rng, query.clone(), &window).await;
                match rng.u8(..16) {
                    0 => {
                        assert_eq!(query.delete().await.unwrap(), window.len());
                        all.retain(|row| !window.contains(row));
                    }
                    1..3 => {
                        let status = pick(rng, &STATUSES);
                        let changed = all.iter_mut().filter(|row| window.contains(row) && row.status != status);
                        let count = changed.map(|row| row.status = status).count();
                        assert_eq!(query.update(|row| row.status = status).await.unwrap(), count);
                    }
                    _ => {}
                }
            }

            #[tokio::test]
            async fn a_table_answers_as_a_vec_does() {
                for seed in 0..3 {
                    let (bed, mut rng, mut rows) = (Bed::new().await, Rng::with_seed(seed), Vec::new());
                    let table = bed.db.table::<Item>();
                    for _ in 0..150 {
                        write(&mut rng, &bed.db, &table, &mut rows).await;
                        write(&mut rng, &bed.db, &table, &mut rows).await;
                        ask(&mut rng, &table, &mut rows).await;
                    }
                    assert_clean(&table).await;
                    let copy = bed.db.scope("copy").table::<Item>();
                    assert_eq!(copy.import(table.export()).await.unwrap().created, rows.len());
                    let mut copied = rows.clone();
                    for _ in 0..10 {
                        ask(&mut rng, &copy, &mut copied).await;
                    }
                    assert_eq!(table.delete_all().await.unwrap(), rows.len());
                }
            }
        }
    };
}

/// A random comparison of one field with that of `$a`, or of `$a` and `$b`.
macro_rules! compare {
    ($rng:ident, $a:ident, $b:ident, $constant:ident, $field:ident) => {{
        let (field, a, b) = (Item::$constant, $a.$field, $b.$field);
        let is_set = |item: &Item| format!("{:?}", item.$field) != "None";
        let pair: (Filter<Item>, Test) = match $rng.u8(..9) {
            0 | 1 => (field.eq(&a), Box::new(move |item| item.$field == a)),
            2 => (field.ne(&a), Box::new(move |item| item.$field != a)),
            3 => (
                field.lt(&a),
                Box::new(move |item| is_set(item) && item.$field < a),
            ),
            4 => (
                field.le(&a),
                Box::new(move |item| is_set(item) && item.$field <= a),
            ),
            5 => (
                field.gt(&a),
                Box::new(move |item| is_set(item) && item.$field > a),
            ),
            6 => (
                field.ge(&a),
                Box::new(move |item| is_set(item) && item.$field >= a),
            ),
            7 => (
                field.between(&a, &b),
                Box::new(move |item| is_set(item) && (&a..=&b).contains(&&item.$field)),
            ),
            _ => (
                field.any_of([&a, &b]),
                Box::new(move |item| [&a, &b].contains(&&item.$field)),
            ),
        };
        pair
    }};
}

oracle!(
    with_a_constraint,
    true,
    1,
    unique = ["code", ("text", "code")]
);
oracle!(
    in_shards,
    false,
    3,
    shards = 3,
    near = 20,
    composite = ("text", "status")
);
oracle!(
    with_composites,
    false,
    1,
    composite = [
        ("text", "status", "code"),
        ("status", "text"),
        ("text", "code"),
        ("code", "id")
    ]
);
