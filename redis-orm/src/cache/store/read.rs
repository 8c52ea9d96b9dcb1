//! Reading entries, with plain commands.

use redis::{Cmd, Value};

use super::address::Address;
use super::format::LIST;
use crate::Result;
use crate::conn::{Cursor, Redis, Request};

/// The most keys in one `MGET`.
const KEYS_AT_ONCE: usize = 1000;

/// About how many elements of a list one command reads.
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

fn request(address: &Address) -> Request {
    let mut cmd = Cmd::with_capacity(4, address.id().len() + 16);
    match address.field() {
        Some(field) => cmd.arg("HMGET").arg(address.key()).arg(field).arg(LIST),
        None => cmd.arg("GET").arg(address.key()),
    };
    Request::read(cmd).impatient()
}

pub(crate) async fn entry(redis: &Redis, address: &Address) -> Result<Found> {
    redis.send(request(address)).await.map(Found::from_reply)
}

/// Reads many entries in one round trip to each server.
pub(crate) async fn entries(redis: &Redis, addresses: &[&Address]) -> Vec<Result<Found>> {
    if redis.is_cluster() || addresses.iter().any(|address| address.field().is_some()) {
        let requests = Vec::from_iter(addresses.iter().copied().map(request));
        let replies = redis.send_all(requests).await.into_iter();
        return replies.map(|reply| reply.map(Found::from_reply)).collect();
    }
    let requests = Vec::from_iter(addresses.chunks(KEYS_AT_ONCE).map(mget));
    let replies = redis.send_all(requests).await;
    let mut found = Vec::with_capacity(addresses.len());
    for (reply, chunk) in replies.into_iter().zip(addresses.chunks(KEYS_AT_ONCE)) {
        match reply {
            Ok(Value::Array(values)) => {
                found.extend(values.into_iter().map(Found::from_reply).map(Ok))
            }
            failed => found.extend(chunk.iter().map(|_| failed.clone().map(|_| Found::Nothing))),
        }
    }
    found
}

fn mget(addresses: &[&Address]) -> Request {
    let mut cmd = Cmd::with_capacity(addresses.len() + 1, addresses.len() * 48);
    cmd.arg("MGET");
    for address in addresses {
        cmd.arg(address.key());
    }
    Request::read(cmd).impatient()
}

/// The fields of a list's hash, some perhaps twice. Of a long list, it gives only the list's own
/// field unless that starts with `complete`, and nothing if the list was replaced meanwhile.
pub(crate) async fn list(
    redis: &Redis,
    key: &str,
    complete: &[u8],
) -> Result<Vec<(String, Vec<u8>)>> {
    if let (whole, true) = redis.scan_hash(key, &mut Cursor::default(), PAGE).await? {
        return Ok(whole);
    }
    // Each load marks its list with its own token, so pages between two equal marks are of one list.
    let mark = || redis.send::<Option<Vec<u8>>>(Request::read(Cmd::hget(key, LIST)).impatient());
    let before = mark().await?;
    if !before
        .as_ref()
        .is_some_and(|mark| mark.starts_with(complete))
    {
        return Ok(Vec::from_iter(before.map(|mark| (LIST.to_owned(), mark))));
    }
    let (mut cursor, mut fields, mut last) = (Cursor::default(), Vec::new(), false);
    while !last {
        let page;
        (page, last) = redis.scan_hash(key, &mut cursor, PAGE).await?;
        fields.extend(page);
    }
    Ok(if mark().await? == before {
        fields
    } else {
        Vec::new()
    })
}
