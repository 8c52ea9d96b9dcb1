//! Finding what a person means by an id or a key that they typed, for the dashboard and the command.
//!
//! The library takes only the form that its listings show, in which some characters are percent-encoded.

use std::time::Instant;

use percent_encoding::percent_decode_str;
use redis_orm::{
    Db, EntryInfo, Error, KeyPart, Page, RecordInfo, Result, StoredCache, StoredTable,
};

const FULL_PAGE: usize = 50;

/// The record that `id` most likely names.
pub async fn record(table: &StoredTable, id: &str) -> Result<Option<RecordInfo>> {
    for id in readings(id) {
        if let Some(record) = table.get(&id).await? {
            return Ok(Some(record));
        }
    }
    Ok(None)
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

/// A page of entries. Among many other keys it looks further, for about a second, so that few pages are empty.
pub async fn entries(cache: &StoredCache, after: Option<&str>) -> Result<Page<EntryInfo>> {
    let (started, mut page) = (Instant::now(), cache.page(after).await?);
    while page.next.is_some() && page.rows.len() < FULL_PAGE && started.elapsed().as_secs() == 0 {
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
