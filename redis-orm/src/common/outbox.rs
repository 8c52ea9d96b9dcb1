//! Outboxes: letters that a transaction stores with its writes, for another part of the library to deliver.
//!
//! An outbox is a hash in the slot of the writes. Its writer delivers the letters at once, and then removes them.
//! In case it dies first, the outbox is announced beforehand in a directory that all scopes share.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use quick_cache::sync::Cache;
use redis::Cmd;

use crate::base::lua::codes;
use crate::base::millis::millis;
use crate::conn::{Lifetime, Request, Script, ScriptCall, script};
use crate::{Db, Result};

script! {
    static DIRECTORY = Script::tidies("common/outbox.lua").deriving_keys().with(&[Action::CONSTANTS]);
}

codes! {
    enum Action {
        Announce as OUTBOX_ANNOUNCE = "announce",
        Take as OUTBOX_TAKE = "take",
        Retire as OUTBOX_RETIRE = "retire",
    }
}

/// For how long one announcement serves a process.
const ANNOUNCED_FOR: Duration = Duration::from_secs(30);

/// How often one of all the readers looks into each announced outbox.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// How many outboxes, or letters of one, a call reads.
const PAGE: usize = 16;

/// Delivers letters that were in an outbox at the given time, and removes them from it.
pub(crate) type Deliver =
    for<'a> fn(&'a Db, &'a Outbox, &'a [Letter], Instant) -> BoxFuture<'a, Result<()>>;

/// Bytes that mean nothing to whoever stores them.
#[derive(Debug)]
pub(crate) struct Letter {
    pub(crate) id: String,
    pub(crate) bytes: Vec<u8>,
}

/// When this process last announced each outbox.
struct Announced(Cache<String, Instant>);

impl Default for Announced {
    fn default() -> Self {
        Self(Cache::new(4096))
    }
}

/// The outbox at a key.
#[derive(Debug)]
pub(crate) struct Outbox(String);

impl Outbox {
    /// The outbox in the slot of `key`.
    pub(crate) fn beside(key: &str) -> Self {
        Self([key.split('}').next().unwrap_or_default(), "}:outbox"].concat())
    }

    /// The outbox whose key this is, if it is one.
    pub(crate) fn at(key: &str) -> Option<Self> {
        Some(Self::beside(key)).filter(|outbox| outbox.0 == key)
    }

    /// Makes sure that readers will look here for a write that is sent now.
    pub(crate) async fn announce(&self, db: &Db) -> Result<()> {
        let (announced, now) = (db.state::<Announced>(), Instant::now());
        if announced
            .0
            .get(&self.0)
            .is_none_or(|at| now - at >= ANNOUNCED_FOR)
        {
            // A write has a deadline, and may take a few calls before the one that applies it.
            let lasts = (2 * ANNOUNCED_FOR).saturating_add(db.settings().timeout.saturating_mul(8));
            let call = on_directory(db, Action::Announce).arg((&self.0, millis(lasts)));
            call.durable(Lifetime::Unlimited).run::<()>().await?;
            announced.0.insert(self.0.clone(), now);
        }
        Ok(())
    }

    /// The arguments of the `HSET` that stores these letters.
    pub(crate) fn arguments<'a>(&'a self, letters: &'a [Letter]) -> Vec<&'a [u8]> {
        let pairs = letters
            .iter()
            .flat_map(|letter| [letter.id.as_bytes(), &letter.bytes]);
        [self.0.as_bytes()].into_iter().chain(pairs).collect()
    }

    /// Stores letters that go with no other write.
    pub(crate) async fn post(&self, db: &Db, letters: &[Letter]) -> Result<()> {
        self.announce(db).await?;
        let write = Request::write(redis::cmd("HSET").arg(self.arguments(letters)).take());
        db.redis().send(write.durable(Lifetime::Unlimited)).await
    }

    pub(crate) async fn remove(&self, db: &Db, letters: &[Letter]) -> Result<()> {
        let ids: Vec<_> = letters.iter().map(|letter| &letter.id).collect();
        db.redis()
            .send(Request::read(Cmd::hdel(&self.0, ids)))
            .await
    }

    /// Delivers every letter, and throws away those that cannot be delivered while Redis is in reach.
    pub(crate) async fn clear(&self, db: &Db, deliver: Deliver) -> Result<()> {
        match self.empty(db, deliver).await {
            Err(error) if !error.is_outage() => {
                tracing::warn!(%error, "a cleared outbox had a letter that cannot be delivered");
                db.redis().send(Request::write(Cmd::unlink(&self.0))).await
            }
            outcome => outcome,
        }
    }

    /// Delivers every letter. One that cannot be delivered stays, and holds up no other.
    async fn empty(&self, db: &Db, deliver: Deliver) -> Result<()> {
        let (mut cursor, mut outcome) = (0, Ok(()));
        loop {
            let (read_at, scan) = (
                Instant::now(),
                redis::cmd("HSCAN")
                    .arg((&self.0, cursor, "COUNT", PAGE))
                    .take(),
            );
            let (next, mut page): (u64, Vec<(String, Vec<u8>)>) =
                db.redis().send(Request::read(scan)).await?;
            page.sort();
            for (id, bytes) in page {
                outcome = outcome.and(deliver(db, self, &[Letter { id, bytes }], read_at).await);
            }
            cursor = next;
            if cursor == 0 {
                return outcome;
            }
        }
    }
}

/// Delivers what writers have left in the outboxes that are due to be looked into, in any scope.
pub(crate) async fn deliver_leftovers(db: &Db, deliver: Deliver) -> Result<()> {
    let began = Instant::now();
    while began.elapsed() < LOOK_EVERY {
        let taking = on_directory(db, Action::Take).arg((PAGE, millis(LOOK_EVERY)));
        let taken: Vec<(String, String)> = taking.run().await?;
        let is_last_page = taken.len() < PAGE;
        let looks = taken.into_iter().map(|(key, last)| async move {
            Outbox(key.clone()).empty(db, deliver).await?;
            if last.is_empty() {
                return Ok(());
            }
            on_directory(db, Action::Retire)
                .arg((key, last))
                .run::<()>()
                .await
        });
        for error in futures_util::future::join_all(looks)
            .await
            .into_iter()
            .filter_map(Result::err)
        {
            tracing::warn!(%error, "an outbox could not be emptied");
        }
        if is_last_page {
            break;
        }
    }
    Ok(())
}

fn on_directory(db: &Db, action: Action) -> ScriptCall<'_> {
    let due = db.root().namespace().tagged("outboxes");
    db.redis()
        .script(&DIRECTORY, [due.clone(), due + ":until"])
        .arg(action.code())
}
