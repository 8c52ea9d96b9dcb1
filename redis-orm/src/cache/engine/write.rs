//! Keeping entries right while their rows change.

use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};

use super::encoding::encode;
use super::holder::Holder;
use super::nesting::Enclosing;
use super::origin_call::{self, TimedOut, contained, renewing};
use super::state::Engine;
use super::stats::Event;
use super::versions::Versions;
use crate::base::error::{BoxError, Cause};
use crate::base::millis::millis;
use crate::cache::schema::Content;
use crate::cache::store::address::Address;
use crate::cache::store::entry_call::{EntryCall, Role};
use crate::cache::store::intend::Intend;
use crate::{Error, Result};

/// The longest that an intent outlasts a writer that was dropped or has died.
const LONGEST_INTENT: Duration = Duration::from_secs(60);

/// Who decides the keys of the rows that a write stores.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeysFrom {
    Caller,
    /// The origin may replace the keys that the caller gave.
    Origin,
}

/// Runs `write`, which changes the rows at `addresses`, and caches what `written` finds in its result.
pub(crate) async fn through<R>(
    engine: &Arc<Engine>,
    addresses: Vec<Address>,
    keys_from: KeysFrom,
    write: impl Future<Output = Result<R, BoxError>>,
    written: impl FnOnce(&R) -> Vec<(Address, Content)>,
) -> Result<R> {
    let mut writing = Writing::begin(engine, addresses, true).await?;
    // A write that fails or is dropped may have added rows under unknown keys, and a complete
    // list would deny that they exist. So their lists are dropped then.
    let mut lists = (keys_from == KeysFrom::Origin).then(|| {
        let mut lists = Vec::from_iter(writing.holder.addresses.iter().filter_map(Address::list));
        lists.dedup();
        Holder::new(engine, Role::Writer, lists)
    });
    let result = commit(slice::from_mut(&mut writing), write).await?;
    lists
        .iter_mut()
        .for_each(|lists| lists.releases_on_drop = false);
    writing.finish(written(&result)).await?;
    Ok(result)
}

/// Runs `write`, which changes rows of any number of caches, and drops their entries.
pub(crate) async fn guarded<R>(
    caches: Vec<(Arc<Engine>, Vec<Address>)>,
    write: impl Future<Output = Result<R, BoxError>>,
) -> Result<R> {
    let begin =
        |(engine, addresses)| async move { Writing::begin(&engine, addresses, false).await };
    let mut writings = try_join_all(caches.into_iter().map(begin)).await?;
    let result = commit(&mut writings, write).await?;
    let finishes = Vec::from_iter(
        writings
            .into_iter()
            .map(|writing| writing.finish(Vec::new())),
    );
    join_all(finishes)
        .await
        .into_iter()
        .collect::<Result<()>>()?;
    Ok(result)
}

/// Drops entries, after a write that was committed elsewhere.
pub(crate) async fn invalidate(engine: &Arc<Engine>, addresses: Vec<Address>) -> Result<()> {
    engine.check_batch(addresses.len())?;
    let dropped = Holder::new(engine, Role::Writer, addresses)
        .finish(&[])
        .await;
    dropped.inspect_err(|_| engine.count(Event::Error))
}

/// Runs the origin's write, and keeps the intents of all `writings` alive meanwhile.
///
/// If it fails or is dropped, the intents are left to expire, since the origin may yet commit.
async fn commit<R>(
    writings: &mut [Writing],
    write: impl Future<Output = Result<R, BoxError>>,
) -> Result<R> {
    let (mut inside, mut timeout, mut renewal) = (Enclosing::current(), None, Duration::MAX);
    for Writing { holder, .. } in writings.iter_mut() {
        holder.releases_on_drop = false;
        inside = inside.and_write(&holder.engine.shared.keys);
        timeout = timeout.max(Some(holder.engine.schema.write_timeout));
        renewal = renewal.min(holder.engine.renewal());
    }
    let renew = |origin_answered| {
        let renewals = writings
            .iter()
            .map(|writing| writing.intend(Step::Renewal { origin_answered }));
        join_all(Vec::from_iter(renewals))
    };
    let write = contained(timeout.unwrap_or(Duration::MAX), inside.around(write));
    let source = match renewing(write, renewal, || renew(false)).await {
        Ok(result) => {
            writings
                .iter_mut()
                .for_each(|writing| writing.holder.releases_on_drop = true);
            return Ok(result);
        }
        Err(source) => source,
    };
    renew(!source.is::<TimedOut>()).await;
    Err(match writings.first() {
        Some(Writing { holder, .. }) => {
            holder.engine.origin_error(holder.addresses.first(), source)
        }
        None => origin_call::error("a guard", String::new(), source),
    })
}

/// When a writer leaves its intents.
#[derive(Clone, Copy)]
enum Step {
    Beginning { wants_lease: bool },
    Renewal { origin_answered: bool },
}

/// A write to some entries of one cache, from its intents to its end.
struct Writing {
    /// Its addresses are sorted and distinct.
    holder: Holder,
    /// Whether Redis had the intents before the origin was touched. If not, they may have arrived
    /// after another writer's whole write, and so a lease proves nothing.
    may_publish: bool,
    /// Those of the entries' tags and tables, from before the origin was touched.
    versions: Versions,
}

impl Writing {
    /// Leaves an intent on each entry. An error means that the origin must not be touched.
    async fn begin(
        engine: &Arc<Engine>,
        mut addresses: Vec<Address>,
        wants_lease: bool,
    ) -> Result<Self> {
        engine.check_batch(addresses.len())?;
        addresses.sort();
        addresses.dedup();
        let holder = Holder::new(engine, Role::Writer, addresses);
        let mut writing = Self {
            holder,
            may_publish: true,
            versions: Versions::default(),
        };
        match writing.intend(Step::Beginning { wants_lease }).await {
            Ok(()) if wants_lease => {
                writing.versions = Versions::pin(engine, &writing.holder.addresses).await;
            }
            Ok(()) => {}
            Err(error) if engine.schema.write_when_down && error.is_outage() => {
                writing.may_publish = false
            }
            // Only the intent is in doubt. The write itself was not attempted.
            Err(Error::Indeterminate { server, source }) => {
                return Err(Error::Unavailable { server, source });
            }
            Err(error) => return Err(error),
        }
        Ok(writing)
    }

    async fn intend(&self, step: Step) -> Result<()> {
        let engine = &self.holder.engine;
        let (terms, lease) = (engine.lease_terms(), engine.shared.lease);
        // A write whose caller has gone may go on in the origin for as long as it was allowed to take.
        let intent_ms = millis(match step {
            Step::Renewal {
                origin_answered: true,
            } => lease,
            _ => engine.schema.write_timeout.min(LONGEST_INTENT).max(lease),
        });
        let (wants_lease, waits) = match step {
            Step::Beginning { wants_lease } => (wants_lease, !engine.schema.write_when_down),
            Step::Renewal { .. } => (false, false),
        };
        let request = move |entry: EntryCall<'_>| {
            let request = Intend {
                entry,
                terms,
                intent_ms,
                wants_lease,
            }
            .request();
            if waits { request } else { request.impatient() }
        };
        let sent = self.holder.send_for_each(request).await;
        self.holder.forget_copies();
        sent.inspect_err(|_| engine.count(Event::Error))
    }

    /// Ends a write that the origin committed. An entry that is `written` exactly once keeps that
    /// content, if this writer had it to itself throughout. Every other entry is dropped.
    async fn finish(self, written: Vec<(Address, Content)>) -> Result<()> {
        let Self {
            mut holder,
            may_publish,
            versions,
        } = self;
        let engine = holder.engine.clone();
        let mut contents = BTreeMap::new();
        for (address, content) in written {
            let content = may_publish.then_some(content);
            contents
                .entry(address)
                .and_modify(|twice| *twice = None)
                .or_insert(content);
        }
        for address in holder.addresses.drain(..) {
            contents.entry(address).or_default();
        }
        let (addresses, contents): (Vec<_>, Vec<_>) = contents.into_iter().unzip();
        holder.addresses = addresses;
        let encode = |(address, content): (&Address, Option<Content>)| {
            let encoded = encode(&engine, address, &mut content?, holder.token(), &versions);
            encoded.inspect_err(|error| engine.tolerate(error)).ok()?
        };
        let values = Vec::from_iter(holder.addresses.iter().zip(contents).map(encode));
        match holder
            .finish(&values)
            .await
            .inspect_err(|_| engine.count(Event::Error))
        {
            Err(error) if !(engine.schema.write_when_down && error.is_outage()) => {
                Err(Error::Unconfirmed {
                    cache: engine.name().to_owned(),
                    key: engine.label(&holder.addresses[0]),
                    source: Cause::new(error),
                })
            }
            _ => Ok(()),
        }
    }
}
