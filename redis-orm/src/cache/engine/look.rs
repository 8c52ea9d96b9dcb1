//! Reading entries, with plain commands.

use redis::{Cmd, Value};

use super::near::Stamp;
use super::slot::TOP;
use super::{Content, Engine, Kind, LIST, Slot};
use crate::conn::{Cursor, Redis, Request};
use crate::{Error, Result};

/// The most keys in one `MGET`.
const KEYS_AT_ONCE: usize = 1000;

/// About how many elements of a list one command reads.
const PAGE: usize = 2000;

pub(crate) enum Look {
    Hit(Content),
    Miss(Option<Unusable>),
    /// Redis is out of reach.
    Down,
}

/// Something stored that stands in the way of a hit. A reader replaces it only if it is still there.
pub(crate) struct Unusable {
    pub(super) field: String,
    pub(super) bytes: Vec<u8>,
}

impl Engine {
    /// What Redis has in one slot.
    pub(crate) async fn look(&self, slot: &Slot) -> Look {
        let stamp = self.stamp(slot);
        let look = if slot.is_list() {
            Box::pin(self.look_at_list(slot)).await
        } else {
            self.judge(slot, self.reader().send(request(slot)).await)
        };
        self.record(slot, stamp, look)
    }

    /// What memory or Redis has in many slots, none a whole list, in one round trip to each server.
    pub(crate) async fn look_at_all(&self, slots: &[Slot]) -> Vec<Look> {
        let recalled: Vec<_> = slots.iter().map(|slot| self.recall(slot)).collect();
        let unknown = slots.iter().zip(&recalled).filter(|(_, hit)| hit.is_none());
        let unknown: Vec<_> = unknown.map(|(slot, _)| (slot, self.stamp(slot))).collect();
        let replies = self
            .fetch(unknown.iter().map(|(slot, _)| *slot).collect())
            .await;
        let mut looks = unknown
            .into_iter()
            .zip(replies)
            .map(|((slot, stamp), reply)| self.record(slot, stamp, self.judge(slot, reply)));
        recalled
            .into_iter()
            .map(|hit| {
                hit.map(Look::Hit)
                    .or_else(|| looks.next())
                    .unwrap_or(Look::Down)
            })
            .collect()
    }

    async fn fetch(&self, slots: Vec<&Slot>) -> Vec<Result<Value>> {
        let redis = self.reader();
        if redis.is_cluster() || slots.iter().any(|slot| slot.field().is_some()) {
            return redis
                .send_all(slots.into_iter().map(request).collect::<Vec<_>>())
                .await;
        }
        let requests: Vec<_> = slots
            .chunks(KEYS_AT_ONCE)
            .map(|slots| {
                let mut cmd = Cmd::with_capacity(slots.len() + 1, slots.len() * 48);
                cmd.arg("MGET");
                for slot in slots {
                    cmd.arg(slot.key());
                }
                Request::read(cmd).impatient()
            })
            .collect();
        let mut replies = Vec::with_capacity(slots.len());
        for (reply, slots) in redis
            .send_all(requests)
            .await
            .into_iter()
            .zip(slots.chunks(KEYS_AT_ONCE))
        {
            match reply {
                Ok(Value::Array(values)) => replies.extend(values.into_iter().map(Ok)),
                failed => replies.extend(vec![failed; slots.len()]),
            }
        }
        replies
    }

    fn judge(&self, slot: &Slot, reply: Result<Value>) -> Look {
        match reply {
            Ok(Value::BulkString(bytes)) => self.judge_bytes(slot, bytes),
            Ok(Value::Array(mut element_and_mark)) => match &mut element_and_mark[..] {
                [Value::BulkString(bytes), _] => self.judge_bytes(slot, std::mem::take(bytes)),
                [_, Value::BulkString(mark)] if self.is_complete(mark) => {
                    Look::Hit(Content::Absent)
                }
                _ => Look::Miss(None),
            },
            Ok(_) => Look::Miss(None),
            Err(error) => self.judge_error(&error),
        }
    }

    pub(super) fn judge_bytes(&self, slot: &Slot, bytes: Vec<u8>) -> Look {
        match self.decode(&bytes) {
            Some(content) => Look::Hit(content),
            None => unusable(slot.field().unwrap_or_default(), bytes),
        }
    }

    /// An error that is no outage, such as a key of the wrong type, is mended or reported by the claim.
    fn judge_error(&self, error: &Error) -> Look {
        if error.is_outage() {
            self.tolerate(error);
            Look::Down
        } else {
            Look::Miss(None)
        }
    }

    fn is_complete(&self, mark: &[u8]) -> bool {
        mark.starts_with(&self.header(Kind::Complete))
    }

    pub(super) async fn look_at_list(&self, slot: &Slot) -> Look {
        let fields = match self.read_hash(slot.key()).await {
            Ok(fields) => fields,
            Err(error) => return self.judge_error(&error),
        };
        match fields.iter().find(|(field, _)| field == LIST) {
            Some((_, mark)) if self.is_complete(mark) => {}
            Some((_, mark)) => return unusable(LIST, mark.clone()),
            None => return Look::Miss(None),
        }
        let mut rows = Vec::with_capacity(fields.len());
        for (field, bytes) in fields
            .into_iter()
            .filter(|(field, _)| field != LIST && field != TOP)
        {
            match self.decode(&bytes) {
                Some(Content::Row(row)) => rows.push((field, row)),
                Some(_) => {}
                None => return unusable(&field, bytes),
            }
        }
        Look::Hit(Content::List(rows.into()))
    }

    /// Every field of a list's hash, some perhaps twice; or none, if the list was replaced meanwhile.
    async fn read_hash(&self, key: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let redis = self.reader();
        if let (whole, true) = redis.scan_hash(key, &mut Cursor::default(), PAGE).await? {
            return Ok(whole);
        }
        // Each load marks its list with its own token, so pages between two equal marks are of one list.
        let mark =
            || redis.send::<Option<Vec<u8>>>(Request::read(Cmd::hget(key, LIST)).impatient());
        let before = mark().await?;
        let Some(complete) = before.as_ref().filter(|mark| self.is_complete(mark)) else {
            return Ok(Vec::from_iter(before.map(|mark| (LIST.to_owned(), mark))));
        };
        let (mut cursor, mut fields, mut last) = (Cursor::default(), Vec::new(), false);
        while !last {
            let page;
            (page, last) = redis.scan_hash(key, &mut cursor, PAGE).await?;
            fields.extend(page);
        }
        Ok(if mark().await?.as_ref() == Some(complete) {
            fields
        } else {
            Vec::new()
        })
    }

    /// With `near`, reads go over the connections that the servers send invalidations to.
    fn reader(&self) -> &Redis {
        self.near
            .as_ref()
            .map_or(self.db.redis(), |near| near.redis())
    }

    /// What memory has in one slot.
    pub(crate) fn recall(&self, slot: &Slot) -> Option<Content> {
        let content = self.near.as_ref()?.get(slot)?;
        self.counters.hits.add();
        Some(content)
    }

    fn stamp(&self, slot: &Slot) -> Option<Stamp> {
        self.near.as_ref().map(|near| near.stamp(slot))
    }

    fn record(&self, slot: &Slot, stamp: Option<Stamp>, look: Look) -> Look {
        let Look::Hit(content) = &look else {
            self.counters.misses.add();
            return look;
        };
        self.counters.hits.add();
        if let (Some(near), Some(stamp)) = (&self.near, stamp) {
            near.keep(slot, stamp, content, &self.schema);
        }
        look
    }
}

fn request(slot: &Slot) -> Request {
    let mut cmd = Cmd::with_capacity(4, slot.id().len() + 16);
    match slot.field() {
        Some(field) => cmd.arg("HMGET").arg(slot.key()).arg(field).arg(LIST),
        None => cmd.arg("GET").arg(slot.key()),
    };
    Request::read(cmd).impatient()
}

fn unusable(field: &str, bytes: Vec<u8>) -> Look {
    Look::Miss(Some(Unusable {
        field: field.to_owned(),
        bytes,
    }))
}
