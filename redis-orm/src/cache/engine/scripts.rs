//! The calls to the Lua, and what their replies mean.

use std::time::{Duration, Instant};

use redis::Value;

use super::look::Unusable;
use super::slot::TOP;
use super::{Content, Engine, Kind, LEASE, Slot};
use crate::base::millis::millis;
use crate::conn::{Lifetime, Request, Script, ScriptCall, parse, script};
use crate::{Error, Result};

static CLAIM: Script = script!(
    Writes,
    "../lua/lib/digits.lua",
    "../lua/lib/entry.lua",
    "../lua/claim.lua"
)
.in_any_order();
static EXTEND: Script = script!(
    Frees,
    "../lua/lib/digits.lua",
    "../lua/lib/entry.lua",
    "../lua/extend.lua"
)
.in_any_order();
static INTEND: Script = script!(
    Frees,
    "../lua/lib/digits.lua",
    "../lua/lib/entry.lua",
    "../lua/intend.lua"
)
.in_any_order();
static STORE: Script = script!(
    Writes,
    "../lua/lib/digits.lua",
    "../lua/lib/entry.lua",
    "../lua/settle.lua"
)
.in_any_order();
static RELEASE: Script = script!(
    Frees,
    "../lua/lib/digits.lua",
    "../lua/lib/entry.lua",
    "../lua/settle.lua"
)
.in_any_order();
static NEXT_ID: Script =
    script!(Writes, "../lua/lib/digits.lua", "../lua/next_id.lua").in_any_order();
static ANNOUNCE: Script = script!(Writes, "../lua/announce.lua").in_any_order();

/// The most elements of a list, and about the most bytes, that one script stores.
const CHUNK: (usize, usize) = (1000, 512 << 10);

/// The longest that a cache in use goes without renewing its name on the list for tools.
const ANNOUNCEMENT: Duration = Duration::from_secs(60);

/// Who is ending their work on an entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Reader,
    Writer,
}

/// The answer to a reader that asked for a lease.
pub(super) enum Claim {
    Granted,
    /// A write is under way.
    Barred,
    /// Another reader holds the lease, with this token.
    Held(String),
    /// Something has been stored since the reader looked.
    Stored(Vec<u8>),
}

impl Claim {
    pub(super) fn from_reply(reply: Value) -> Result<Self> {
        Ok(match reply {
            Value::Int(1) => Self::Granted,
            Value::Int(0) => Self::Barred,
            Value::BulkString(bytes) => Self::Stored(bytes),
            holder => Self::Held(parse::<(String,)>(holder)?.0),
        })
    }
}

/// An entry, ready to store.
pub(super) struct Encoded {
    content: Vec<u8>,
    ttl: u64,
    elements: Vec<(String, Vec<u8>)>,
}

impl Engine {
    fn on_entry(&self, script: &'static Script, slot: &Slot, token: &str) -> ScriptCall<'_> {
        let call = self.db.redis().script(script, slot.script_keys());
        call.arg(token)
            .arg(slot.field().unwrap_or_default())
            .arg((millis(LEASE), millis(self.schema.ttl)))
    }

    pub(super) fn claim(&self, slot: &Slot, token: &str, unusable: Option<&Unusable>) -> Request {
        let unusable = unusable.map(|unusable| (&unusable.field, &unusable.bytes));
        self.on_entry(&CLAIM, slot, token)
            .arg(unusable)
            .into_request()
            .impatient()
    }

    pub(super) fn extend(&self, slot: &Slot, token: &str) -> Request {
        self.on_entry(&EXTEND, slot, token)
            .into_request()
            .impatient()
    }

    pub(super) fn intend(&self, slot: &Slot, token: &str, wants_lease: bool) -> Request {
        self.on_entry(&INTEND, slot, token)
            .arg(wants_lease)
            .into_request()
    }

    /// `content` as it is stored, or `None` if it is not to be.
    pub(super) fn prepare(
        &self,
        slot: &Slot,
        content: &Content,
        token: &str,
    ) -> Result<Option<Encoded>> {
        let (mut ttl, mut elements) = (self.schema.ttl, Vec::new());
        let content = match content {
            Content::Absent => {
                ttl = self.schema.missing_ttl;
                self.header(Kind::Absent).to_vec()
            }
            Content::Row(row) => match self.encode(row, || self.keys.label(slot))? {
                Some(bytes) => bytes,
                None => return Ok(None),
            },
            Content::List(rows) => {
                for (field, row) in rows.iter() {
                    let label = || self.keys.label_in(slot, Some(field));
                    let Some(bytes) = self.encode(row, label)? else {
                        return Ok(None);
                    };
                    elements.push((field.clone(), bytes));
                }
                elements.push((TOP.to_owned(), highest_id(rows).to_string().into_bytes()));
                [&self.header(Kind::Complete), token.as_bytes()].concat()
            }
        };
        // The last twentieth of the lifetime is left for copies in memory.
        let ttl = ttl
            .mul_f64(0.9 + fastrand::f64() / 20.0)
            .as_micros()
            .div_ceil(1000) as u64;
        // A deleted element leaves its list even if absences are not remembered.
        Ok((ttl > 0 || slot.element().is_some()).then_some(Encoded {
            content,
            ttl,
            elements,
        }))
    }

    /// Ends the work on each slot, storing what comes with it if the lease is still the caller's.
    pub(super) async fn settle(
        &self,
        role: Role,
        token: &str,
        slots: &[(&Slot, Option<Encoded>)],
    ) -> Result<()> {
        let mut requests = Vec::with_capacity(slots.len() + 1);
        for (slot, encoded) in slots {
            requests.push(match encoded {
                Some(encoded) => self.store(role, token, slot, encoded).await?,
                None => self.release(role, token, slot),
            });
        }
        if slots.iter().any(|(_, encoded)| encoded.is_some()) {
            requests.extend(self.announce());
        }
        let mut outcome = Ok(());
        let mut refused = Vec::new();
        for (reply, (slot, _)) in self
            .db
            .redis()
            .send_all(requests)
            .await
            .into_iter()
            .zip(slots)
        {
            match reply {
                Ok(_) => {}
                Err(Error::Full { .. }) => refused.push(self.release(role, token, slot)),
                Err(error) => outcome = Err(error),
            }
        }
        outcome.and(self.send_each(refused).await)
    }

    /// Stores all but the last chunk of a list, and gives the request that stores the rest.
    async fn store(
        &self,
        role: Role,
        token: &str,
        slot: &Slot,
        encoded: &Encoded,
    ) -> Result<Request> {
        let mut rest = &encoded.elements[..];
        loop {
            let mut bytes = 0;
            let fits = rest.iter().take(CHUNK.0).take_while(|(_, element)| {
                let room = bytes < CHUNK.1;
                bytes += element.len();
                room
            });
            let chunk;
            (chunk, rest) = rest.split_at(fits.count());
            let content = if rest.is_empty() {
                &encoded.content[..]
            } else {
                &[]
            };
            let call = self.on_entry(&STORE, slot, token).arg(role == Role::Writer);
            let request = role.pace(call.arg(content).arg(encoded.ttl).arg(chunk).into_request());
            if rest.is_empty() {
                return Ok(request);
            }
            match self.db.redis().send(request).await {
                Ok(true) => {}
                Ok(false) | Err(Error::Full { .. }) => return Ok(self.release(role, token, slot)),
                Err(error) => return Err(error),
            }
        }
    }

    fn release(&self, role: Role, token: &str, slot: &Slot) -> Request {
        role.pace(
            self.on_entry(&RELEASE, slot, token)
                .arg(role == Role::Writer)
                .into_request(),
        )
    }

    fn announce(&self) -> Option<Request> {
        let ttl = self.schema.ttl.max(self.schema.missing_ttl);
        let interval = ttl.min(ANNOUNCEMENT);
        let mut announced = self.announced.lock();
        if announced.is_some_and(|at| at.elapsed() < interval) {
            return None;
        }
        *announced = Some(Instant::now());
        let call = self.db.redis().script(&ANNOUNCE, [&self.keys.names]);
        Some(
            call.arg(self.name())
                .arg((ttl + interval).as_millis() as u64)
                .into_request()
                .impatient(),
        )
    }

    /// Sends every request, and gives the first error.
    pub(super) async fn send_each(&self, requests: Vec<Request>) -> Result<()> {
        self.db
            .redis()
            .send_all(requests)
            .await
            .into_iter()
            .try_for_each(|reply| reply.map(drop))
    }

    /// The next id of a list, or `None` if they have run out. `list` reads the list, should the
    /// counter not be known to be above all of it.
    pub(crate) async fn next_id(
        &self,
        slot: &Slot,
        list: impl Future<Output = Result<Content>>,
    ) -> Result<Option<i64>> {
        let count = |highest: Option<u128>| {
            let call = self
                .db
                .redis()
                .script(&NEXT_ID, [slot.key(), &slot.counter()]);
            let call = call.arg(highest.map(|id| id.to_string()));
            match self.db.settings().allow_eviction {
                true => call,
                false => call.durable(Lifetime::Unlimited),
            }
            .run::<Option<String>>()
        };
        let id = match count(None).await? {
            None => count(Some(highest_id(list.await?.elements()))).await?,
            id => id,
        };
        Ok(id.and_then(|id| id.parse().ok()))
    }
}

impl Role {
    /// A reader has its answer, and does not wait for a server that is down.
    fn pace(self, request: Request) -> Request {
        match self {
            Self::Reader => request.impatient(),
            Self::Writer => request,
        }
    }
}

fn highest_id(rows: &[(String, super::Shared)]) -> u128 {
    rows.iter()
        .filter_map(|(field, _)| field.parse().ok())
        .max()
        .unwrap_or(0)
}
