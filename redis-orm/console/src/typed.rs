//! Finding what a person means by an id or a key that they typed, for the dashboard and the command.
//!
//! The library takes only the form that its listings show, in which some characters are percent-encoded.

use percent_encoding::percent_decode_str;
use redis_orm::{
    Db, EntryInfo, Error, KeyPart, Page, RecordInfo, Result, StoredCache, StoredTable,
};

const FULL_PAGE: usize = 50;

/// The record that `text` most likely names: by its id, or else by a unique index, whose name is then given too.
pub async fn record(
    table: &StoredTable,
    text: &str,
) -> Result<Option<(RecordInfo, Option<String>)>> {
    for id in readings(text) {
        if let Some(record) = table.get(&id).await? {
            return Ok(Some((record, None)));
        }
    }
    for index in table.info().await?.indexes {
        if !index.unique || !index.ready {
            continue;
        }
        let record = match matches(table, &index.name, text, None, 1).await {
            Err(Error::Parse { .. }) => None,
            page => page?.rows.pop(),
        };
        if let Some(record) = record {
            return Ok(Some((record, Some(index.name))));
        }
    }
    Ok(None)
}

/// A page of the records that have the value `text` in an index. Commas join the values of its several fields.
pub async fn matches(
    table: &StoredTable,
    index: &str,
    text: &str,
    after: Option<&str>,
    limit: usize,
) -> Result<Page<RecordInfo>> {
    let exact = Vec::from_iter(text.splitn(index.split(", ").count(), ','));
    let trimmed = Vec::from_iter(exact.iter().map(|value| value.trim()));
    let spaces_count = exact != trimmed
        && (table.find(index, &exact, None::<&str>, 1).await)
            .is_ok_and(|page| !page.rows.is_empty());
    let values = if spaces_count { exact } else { trimmed };
    table.find(index, &values, after, limit).await
}

/// The entry that `key` most likely names.
pub async fn entry(cache: &StoredCache, key: &str) -> Result<Option<EntryInfo>> {
    for (rank, key) in key_readings(key).iter().enumerate() {
        if let Some(entry) = unless_too_long(rank, cache.get(key).await)? {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

/// A page of entries. It looks until the page is full or the keyspace ends, however many other keys there are.
pub async fn entries(cache: &StoredCache, after: Option<&str>) -> Result<Page<EntryInfo>> {
    let mut page = cache.page(after).await?;
    while page.next.is_some() && page.rows.len() < FULL_PAGE {
        let more = cache.page(page.next).await?;
        page.rows.extend(more.rows);
        page.next = more.next;
    }
    Ok(page)
}

/// Drops the tag `name` with the value in use that `value` most likely names, and says whether there was one.
pub async fn invalidate_tag(db: &Db, name: &str, value: &str) -> Result<bool> {
    for (rank, value) in readings(value).iter().enumerate() {
        if unless_too_long(rank, db.invalidate_stored_tag(name, value).await)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Encoding may lengthen a later reading past the limit on keys, and then it names nothing.
fn unless_too_long<T: Default>(rank: usize, found: Result<T>) -> Result<T> {
    match found {
        Err(Error::TooLarge { .. }) if rank > 0 => Ok(T::default()),
        found => found,
    }
}

/// The listed forms that `typed` may stand for, the likeliest first: parts that are joined with `:`
/// and encoded where they need to be, then parts as they are, then one part as it is; and then
/// the same without the spaces that come with pasting.
fn readings(typed: &str) -> Vec<String> {
    let parts = |read: fn(&str) -> String| Vec::from_iter(typed.split(':').map(read)).join(":");
    let mut readings = vec![
        parts(|part| encoded(Vec::from_iter(percent_decode_str(part)))),
        parts(|part| encoded(part)),
        encoded(typed),
    ];
    if typed.trim() != typed {
        readings.extend(self::readings(typed.trim()));
    }
    readings.dedup();
    readings
}

/// A cache's key may also be JSON with any spacing, or a JSON string without its quotes.
fn key_readings(typed: &str) -> Vec<String> {
    let mut readings = readings(typed);
    readings.push(encoded(without_spaces(typed)));
    readings.push(encoded(serde_json::Value::from(typed).to_string()));
    readings.dedup();
    readings
}

fn encoded(part: impl KeyPart) -> String {
    let mut text = String::new();
    part.write_part(&mut text);
    text
}

/// `json` without the white space between its tokens. Its fields keep their order.
fn without_spaces(json: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let matters = |c: &char| {
        quoted ^= *c == '"' && !escaped;
        escaped = *c == '\\' && !escaped;
        quoted || !c.is_ascii_whitespace()
    };
    // Other text is left alone, or `a b` would name `ab`.
    match serde_json::from_str::<serde::de::IgnoredAny>(json) {
        Ok(_) => json.chars().filter(matters).collect(),
        Err(_) => json.to_owned(),
    }
}
