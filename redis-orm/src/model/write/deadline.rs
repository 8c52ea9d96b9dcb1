//! The call to `deadline.lua`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::op::Kind;
use super::referrers::Obstacle;
use crate::base::lua::codes;
use crate::conn::{Lifetime, Script, script};
use crate::model::schema::limits;
use crate::model::schema::relation::Rule;
use crate::model::schema::row::Row;
use crate::model::store::constants::{FORMAT_CONSTANTS, IndexState};
use crate::model::store::copies::Afterwards;
use crate::model::store::engine::Engine;
use crate::{Error, Result};

script! {
    static DEADLINE = Script::writes("model/write/deadline.lua").deriving_keys().with(&[
        FORMAT_CONSTANTS, How::CONSTANTS, IndexState::CONSTANTS, Kind::CONSTANTS, Rule::CONSTANTS, Obstacle::CONSTANTS,
    ]);
}

codes! {
    /// What the script's number of milliseconds means.
    enum How {
        FromNow as FROM_NOW = "in",
        FromEpoch as FROM_EPOCH = "at",
        Never as NEVER = "never",
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Deadline {
    In(Duration),
    At(SystemTime),
    Never,
}

/// Moves or removes one record's deadline.
pub(crate) struct SetDeadline<'a> {
    pub(crate) id: &'a str,
    pub(crate) deadline: Deadline,
    /// Whether to read the record in the same step.
    pub(crate) reads: bool,
}

pub(crate) enum Reply {
    Missing,
    /// It has the record, if that was asked for.
    Set(Option<Row>),
}

impl SetDeadline<'_> {
    pub(crate) async fn send(self, engine: &Engine) -> Result<Reply> {
        let (how, millis, lifetime) = match self.deadline {
            Deadline::In(ttl) => (How::FromNow, lifetime_millis(ttl)?, Lifetime::Limited),
            Deadline::At(time) => {
                lifetime_millis(time.duration_since(SystemTime::now()).unwrap_or_default())?;
                let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
                (
                    How::FromEpoch,
                    since_epoch.as_millis() as u64,
                    Lifetime::Limited,
                )
            }
            Deadline::Never => (How::Never, 0, Lifetime::Unlimited),
        };
        engine.verify_shards().await?;
        let _forget = Afterwards(|| engine.forget([self.id]));
        let (shards, fields) = (
            &engine.shards,
            if self.reads {
                &engine.schema.names[..]
            } else {
                &[]
            },
        );
        let shard = shards.keys.shard_of(self.id);
        let call = shards
            .script(&DEADLINE, shard)?
            .arg((self.id, how.code(), millis, engine.allows_eviction))
            .arg(fields);
        let reply = shards.run::<Vec<Vec<u8>>>(call.durable(lifetime)).await;
        shards.note_write(shard);
        let mut reply = reply?;
        if let [code, table, id] = &reply[..]
            && let Some(obstacle) = Obstacle::from_code(code)
        {
            let [table, id] = [table, id].map(|text| String::from_utf8_lossy(text));
            return Err(obstacle.error(shards, self.id, &table, &id));
        }
        reply.pop().map_or(Ok(Reply::Missing), |packed| {
            Row::from_packed(packed).map(Reply::Set)
        })
    }
}

/// A lifetime in milliseconds, rounded up.
pub(crate) fn lifetime_millis(lifetime: Duration) -> Result<u64> {
    let millis = lifetime.as_nanos().div_ceil(1_000_000);
    if millis > limits::LIFETIME.into() {
        let days =
            |millis: u128| usize::try_from(millis.div_ceil(86_400_000)).unwrap_or(usize::MAX);
        let what = "a lifetime, in days,".to_owned();
        return Err(Error::TooLarge {
            what,
            size: days(millis),
            limit: days(limits::LIFETIME.into()),
        });
    }
    Ok(millis as u64)
}
