//! Reading entries, and what decides whether they are hits, with plain commands.

use std::time::Duration;

use futures_util::future::join_all;
use redis::{Cmd, Value};

use super::address::Address;
use super::format::LIST;
use super::sizes::Sizes;
use crate::common::watch::WatchedShard;
use crate::conn::{Cursor, Redis, Request};
use crate::{Error, Result};

/// The most entries in one reply.
const ENTRIES_AT_ONCE: usize = 64;

/// About the most elements of a list in one reply.
const PAGE: usize = 2000;

/// What is at the address of a string or an element.
pub(crate) enum Found {
    Entry(Vec<u8>),
    /// The element is not there, and its list's own field holds this.
    ListMark(Vec<u8>),
    Nothing,
}

impl Found {
    fn from_reply(reply: Value) -> Self {
        match reply {
            Value::BulkString(bytes) => Self::Entry(bytes),
            Value::Array(mut element_and_mark) => match &mut element_and_mark[..] {
                [Value::BulkString(bytes), _] => Self::Entry(std::mem::take(bytes)),
                [_, Value::BulkString(mark)] => Self::ListMark(std::mem::take(mark)),
                _ => Self::Nothing,
            },
            _ => Self::Nothing,
        }
    }
}

/// What Redis has for one address.
pub(crate) struct Reading {
    /// Nothing for a whole list, which [`Reader::list`] reads.
    pub(crate) found: Found,
    /// The versions of its tags and then of its tables' shards, joined, unless one of them has none.
    versions: Option<Vec<u8>>,
    /// The milliseconds that its key has left, if they were asked for.
    pub(crate) left_ms: Option<u64>,
    /// How soon a record of its tables may expire, if that was asked for.
    pub(crate) tables_left: Option<Duration>,
}

impl Reading {
    /// The reading of an entry that depends on nothing else.
    pub(crate) fn of(found: Found) -> Self {
        Self {
            found,
            versions: Some(Vec::new()),
            left_ms: None,
            tables_left: None,
        }
    }

    /// Whether these are the versions that stand.
    pub(crate) fn has_versions(&self, versions: &[u8]) -> bool {
        // Most are empty. `==` would call `memcmp`, which on some processors is very slow for an empty `Vec`.
        (self.versions.as_ref()).is_some_and(|own| own.iter().eq(versions))
    }
}

/// How one cache is read.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub(crate) redis: &'a Redis,
    pub(crate) sizes: &'a Sizes,
    pub(crate) tables: &'a [WatchedShard],
    /// Whether to ask how long each entry has left.
    pub(crate) times_entries: bool,
    /// Whether to ask the same of the tables' versions.
    pub(crate) times_tables: bool,
}

impl Reader<'_> {
    /// Whether an entry's own bytes are all that is read for it.
    pub(crate) fn reads_only(self, address: &Address) -> bool {
        !self.times_entries && self.tables.is_empty() && address.tags().is_empty()
    }

    pub(crate) async fn entry(self, address: &Address) -> Result<Reading> {
        if !self.reads_only(address) {
            return Box::pin(self.batch(&[address])).await.swap_remove(0);
        }
        let request = match address.field() {
            Some(LIST) => return Ok(Reading::of(Found::Nothing)),
            Some(field) => element(address.key(), field),
            None => command("GET", [address.key()]),
        };
        let found = self.redis.send(request).await?;
        Ok(Reading::of(Found::from_reply(found)))
    }

    /// Reads many entries in one round trip to each server.
    ///
    /// On a slow link the last requests may be refused for having waited too long behind the first.
    /// So those that fail are made again, for as long as some others succeed.
    pub(crate) async fn entries(self, addresses: &[&Address]) -> Vec<Result<Reading>> {
        let (mut readings, mut asked) = (self.batches(addresses).await, addresses.len());
        loop {
            let failed = Vec::from_iter((0..readings.len()).filter(|&at| is_outage(&readings[at])));
            if failed.is_empty() || failed.len() == asked {
                return readings;
            }
            asked = failed.len();
            let again = Vec::from_iter(failed.iter().map(|&at| addresses[at]));
            for (at, reading) in failed.into_iter().zip(self.batches(&again).await) {
                readings[at] = reading;
            }
        }
    }

    /// Asks for all the entries at once, in as many replies as their sizes need.
    async fn batches(self, addresses: &[&Address]) -> Vec<Result<Reading>> {
        let guess = self.sizes.trusted();
        let batches = addresses.chunks(self.sizes.fitting(ENTRIES_AT_ONCE));
        let batches = Vec::from_iter(batches.map(|batch| self.batch(batch)));
        let readings = Vec::from_iter(join_all(batches).await.into_iter().flatten());
        let sizes = readings.iter().filter_map(|reading| match reading {
            Ok(Reading {
                found: Found::Entry(bytes),
                ..
            }) => Some(bytes.len()),
            _ => None,
        });
        if !readings.iter().any(is_outage) {
            guess.answered(sizes);
        }
        readings
    }

    /// Reads entries whose replies may come together.
    async fn batch(self, addresses: &[&Address]) -> Vec<Result<Reading>> {
        let tables = || self.tables.iter().map(|shard| &*shard.version);
        let timed_tables = || tables().filter(|_| self.times_tables);
        let mut strings = Vec::with_capacity(self.tables.len() + 2 * addresses.len());
        strings.extend(tables());
        let mut others = Vec::from_iter(timed_tables().map(|key| command("PTTL", [key])));
        for address in addresses {
            others.extend(self.times_entries.then(|| command("PTTL", [address.key()])));
            strings.extend(address.tags().iter().map(Address::key));
            match address.field() {
                Some(LIST) => {}
                Some(field) => others.push(element(address.key(), field)),
                None => strings.push(address.key()),
            }
        }

        // The answers are taken in the order in which they were asked for.
        let (table_count, timed_count) = (self.tables.len(), timed_tables().count());
        let (mut strings, mut others) = self.ask(&strings, others).await;
        let of_tables = Vec::from_iter(strings.by_ref().take(table_count));
        let tables_left = others.by_ref().take(timed_count).map(time_left);
        let tables_left = tables_left.map(Option::unwrap_or_default).min();
        let reading = |address: &&Address| {
            let left_ms = self.times_entries.then(|| others.next()).flatten();
            let of_tags = Vec::from_iter(strings.by_ref().take(address.tags().len()));
            let found = match address.field() {
                Some(LIST) => None,
                Some(_) => others.next(),
                None => strings.next(),
            };
            Ok(Reading {
                found: Found::from_reply(found.unwrap_or(Ok(Value::Nil))?),
                versions: joined(of_tags.iter().chain(&of_tables))?,
                left_ms: left_ms.and_then(time_left),
                tables_left: tables_left.map(Duration::from_millis),
            })
        };
        addresses.iter().map(reading).collect()
    }

    /// What is at each of the keys `strings`, and the replies to `others`.
    async fn ask(self, strings: &[&str], mut others: Vec<Request>) -> (Replies, Replies) {
        let first_string = others.len();
        let together = !self.redis.is_cluster() && !strings.is_empty();
        match together {
            true => others.push(command("MGET", strings.iter().copied())),
            false => others.extend(strings.iter().map(|key| command("GET", [*key]))),
        }
        let mut replies = match <[Request; 1]>::try_from(others) {
            Ok([only]) => vec![self.redis.send(only).await],
            Err(requests) => self.redis.send_all(requests).await,
        };
        let values = match replies.pop_if(|_| together) {
            Some(Ok(Value::Array(values))) => values.into_iter().map(Ok).collect(),
            Some(failed) => vec![failed.map(|_| Value::Nil); strings.len()],
            None => replies.split_off(first_string),
        };
        (values.into_iter(), replies.into_iter())
    }

    /// The fields of a list's hash, some perhaps twice. Of a long list, it gives only the list's own
    /// field unless that starts with `complete`, and nothing if the list was replaced meanwhile.
    pub(crate) async fn list(self, key: &str, complete: &[u8]) -> Result<Vec<(String, Vec<u8>)>> {
        let page = async |cursor: &mut Cursor| -> Result<_> {
            let (count, guess) = (self.sizes.fitting(PAGE), self.sizes.trusted());
            let (fields, last) = self.redis.scan_hash(key, cursor, count).await?;
            guess.answered(fields.iter().map(|(_, bytes)| bytes.len()));
            Ok((fields, last))
        };
        if let (whole, true) = page(&mut Cursor::default()).await? {
            return Ok(whole);
        }
        // Each load marks its list with its own token, so pages between two equal marks are of one list.
        let mark = || (self.redis).send::<Option<Vec<u8>>>(command("HGET", [key, LIST]));
        let before = mark().await?;
        if !before
            .as_ref()
            .is_some_and(|mark| mark.starts_with(complete))
        {
            return Ok(Vec::from_iter(before.map(|mark| (LIST.to_owned(), mark))));
        }
        let (mut cursor, mut fields, mut last) = (Cursor::default(), Vec::new(), false);
        while !last {
            let more;
            (more, last) = page(&mut cursor).await?;
            fields.extend(more);
        }
        Ok(if mark().await? == before {
            fields
        } else {
            Vec::new()
        })
    }
}

fn is_outage(reading: &Result<Reading>) -> bool {
    reading.as_ref().is_err_and(Error::is_outage)
}

type Replies = std::vec::IntoIter<Result<Value>>;

fn command<'a>(name: &str, args: impl IntoIterator<Item = &'a str, IntoIter: Clone>) -> Request {
    let args = args.into_iter();
    let bytes = args.clone().map(str::len).sum::<usize>() + name.len();
    let mut cmd = Cmd::with_capacity(args.size_hint().0 + 1, bytes);
    cmd.arg(name);
    for arg in args {
        cmd.arg(arg);
    }
    Request::read(cmd).impatient()
}

fn element(key: &str, field: &str) -> Request {
    command("HMGET", [key, field, LIST])
}

/// The reply to a `PTTL`, unless the key is missing or never expires.
fn time_left(reply: Result<Value>) -> Option<u64> {
    match reply {
        Ok(Value::Int(millis)) => millis.try_into().ok(),
        _ => None,
    }
}

fn joined<'a>(versions: impl Iterator<Item = &'a Result<Value>>) -> Result<Option<Vec<u8>>> {
    let mut all = Vec::new();
    for version in versions {
        match version {
            Ok(Value::BulkString(version)) => all.extend_from_slice(version),
            Err(error) if error.is_outage() => return Err(error.clone()),
            _ => return Ok(None),
        }
    }
    Ok(Some(all))
}
