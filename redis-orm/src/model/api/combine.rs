//! Letting the concurrent updates of one record share a load and a save.
//!
//! An update that is alone at its record is made by its caller. The others queue, and a task applies all that
//! wait to the record in turn and saves the outcome. The record's version guards every save.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use super::record::Record;
use super::table::Table;
use crate::base::error::Cause;
use crate::conn::{Redis, SharedCall};
use crate::model::schema::encoded::Encoded;
use crate::model::schema::model::Model;
use crate::model::schema::row::Row;
use crate::model::write::op::Op;
use crate::model::write::retry::Backoff;
use crate::model::write::send::apply;
use crate::value::to_key;
use crate::{Error, Result};

/// The most updates that share one save.
const GROUP: usize = 1024;

type Change<M> = Arc<dyn Fn(&mut Record<M>) -> Result<()> + Send + Sync>;
/// An update's result, or `None` if its caller has to make it alone.
type Answer<M> = Option<Result<Record<M>>>;
/// A record, for the callers of one runtime. None of them waits for another runtime.
type Place = (runtime::Id, String);
type Queues<M> = Mutex<HashMap<Place, Queue<M>>>;

struct Waiting<M: Model> {
    change: Change<M>,
    since: Instant,
    caller: oneshot::Sender<Answer<M>>,
}

/// The updates of one record. It exists while a caller makes one alone or a task serves them.
struct Queue<M: Model> {
    waiting: Vec<Waiting<M>>,
    is_served: bool,
    /// The last save that the task has begun.
    saving: Option<SharedCall>,
}

/// A caller that waits for the task. If it is dropped first, the save that may have its update becomes an orphan.
struct Caller<'a, M: Model> {
    table: &'a Table<M>,
    place: &'a Place,
    answer: Option<oneshot::Receiver<Answer<M>>>,
}

impl<M: Model> Drop for Caller<'_, M> {
    fn drop(&mut self) {
        if self.answer.take().is_some() {
            let queues = self.table.shared.typed::<Queues<M>>().lock();
            let saving = queues
                .get(self.place)
                .and_then(|queue| queue.saving.clone());
            if let (Some(saving), Ok(redis)) = (saving, self.table.engine().shards.redis()) {
                redis.orphan(saving);
            }
        }
    }
}

/// Removes a queue when the caller who made it, or the task that serves it, is done or is dropped.
struct Presence<'a, M: Model> {
    queues: &'a Queues<M>,
    place: &'a Place,
    serves: bool,
}

impl<M: Model> Drop for Presence<'_, M> {
    fn drop(&mut self) {
        let mut queues = self.queues.lock();
        if queues
            .get(self.place)
            .is_some_and(|queue| queue.is_served == self.serves)
        {
            queues.remove(self.place);
        }
    }
}

/// Applies `change` to a record, together with the other updates of it that are under way.
pub(super) async fn combine<M: Model>(
    table: &Table<M>,
    id: &M::Id,
    change: Change<M>,
) -> Result<Record<M>> {
    let (queues, place) = (
        table.shared.typed::<Queues<M>>(),
        (Handle::current().id(), to_key(id)),
    );
    let (since, new_queue) = (Instant::now(), || Queue {
        waiting: Vec::new(),
        is_served: false,
        saving: None,
    });
    let is_alone = {
        let mut queues = queues.lock();
        !queues.contains_key(&place) && queues.insert(place.clone(), new_queue()).is_none()
    };
    let mut alone = |record: &mut Record<M>| change(record);
    if is_alone {
        let _presence = Presence {
            queues,
            place: &place,
            serves: false,
        };
        match Box::pin(table.attempt(id, &mut alone)).await {
            Err(Error::Conflict { .. }) => {}
            outcome => return outcome?,
        }
    }
    let (caller, answer) = oneshot::channel();
    let unserved = {
        let mut queues = queues.lock();
        let queue = queues.entry(place.clone()).or_insert_with(new_queue);
        queue.waiting.push(Waiting {
            change: change.clone(),
            since,
            caller,
        });
        !std::mem::replace(&mut queue.is_served, true)
    };
    if unserved {
        tokio::spawn(serve(table.clone(), id.clone(), place.clone()));
    }
    let mut caller = Caller {
        table,
        place: &place,
        answer: None,
    };
    let answer = caller.answer.insert(answer).await;
    caller.answer = None;
    match answer {
        Ok(Some(outcome)) => outcome,
        Ok(None) => Box::pin(table.retry(id, alone)).await?,
        Err(_) => Err(task_ended(table.engine().shards.redis()?)),
    }
}

async fn serve<M: Model>(table: Table<M>, id: M::Id, place: Place) {
    let (queues, timeout) = (table.shared.typed::<Queues<M>>(), table.engine().timeout);
    let presence = Presence {
        queues,
        place: &place,
        serves: true,
    };
    let (mut group, mut known, mut backoff) =
        (Vec::<Waiting<M>>::new(), None, Backoff::new(timeout));
    let take = |group: &mut Vec<_>, most: usize| {
        let mut queues = queues.lock();
        if let Some(Queue { waiting, .. }) = queues.get_mut(&place) {
            group.extend(waiting.drain(..most.min(waiting.len())));
        }
        queues
    };
    loop {
        // Callers that were just answered may come straight back.
        tokio::task::yield_now().await;
        {
            let room = GROUP.saturating_sub(group.len());
            let mut queues = take(&mut group, room);
            if group.is_empty() {
                queues.remove(&place);
                return std::mem::forget(presence);
            }
        }
        // None of these has been applied, or is in a save that could still be.
        for late in group.extract_if(.., |waiting| waiting.since.elapsed() >= timeout) {
            _ = late
                .caller
                .send(Some(Err(M::__schema().conflict(&place.1))));
        }
        match save_group(&table, &id, &place, &mut group, known.take()).await {
            Ok(row) => (known, backoff) = (Some(row), Backoff::new(timeout)),
            // One update may be the cause, and the others should not share its error.
            Err(Error::Mismatch { .. } | Error::Encode { .. } | Error::TooLarge { .. }) => {
                group
                    .drain(..)
                    .for_each(|waiting| _ = waiting.caller.send(None));
            }
            Err(Error::Conflict { .. }) => {
                if !backoff.again().await {
                    backoff = Backoff::new(timeout);
                }
            }
            Err(error) => {
                group
                    .drain(..)
                    .for_each(|waiting| _ = waiting.caller.send(Some(Err(error.clone()))));
                // Those who came meanwhile were not sent, and would wait out a second time-out.
                if let Error::Unavailable { server, source }
                | Error::Indeterminate { server, source } = error
                {
                    drop(take(&mut group, usize::MAX));
                    let error = Error::Unavailable { server, source };
                    group
                        .drain(..)
                        .for_each(|waiting| _ = waiting.caller.send(Some(Err(error.clone()))));
                }
            }
        }
    }
}

/// Applies each update in turn, saves the outcome and answers them. It gives the row that is then stored. The
/// `known` row saves a load; if it is out of date, the save conflicts.
async fn save_group<M: Model>(
    table: &Table<M>,
    id: &M::Id,
    place: &Place,
    group: &mut Vec<Waiting<M>>,
    known: Option<Row>,
) -> Result<Row> {
    let (schema, key) = (M::__schema(), to_key(id));
    let stored = match known {
        Some(row) => row,
        None => Record::<M>::load(&table.shared, id).await?.stored().clone(),
    };
    group.retain(|waiting| !waiting.caller.is_closed());
    let (mut latest, mut answers) = (
        None::<Encoded>,
        Vec::<Answer<M>>::with_capacity(group.len()),
    );
    for Waiting { change, .. } in &*group {
        let row = latest
            .as_ref()
            .map_or(&stored, |latest| &latest.row)
            .clone();
        let mut record = Record::from_row(&table.shared, id.clone(), &key, row)?;
        // A panic belongs to the update's own caller, who meets it again alone.
        let encoded = catch_unwind(AssertUnwindSafe(|| {
            change(&mut record).and_then(|()| record.encode())
        }));
        answers.push(encoded.ok().and_then(|encoded| {
            let encoded = match encoded {
                Ok(encoded) => encoded,
                Err(error) => return Some(Err(error)),
            };
            let changed = || encoded.fields_unlike(schema, record.stored());
            // Only the server can judge such a change, and a later one in the group would hide it.
            if changed().any(|at| schema.is_constrained(at)) {
                return None;
            }
            if changed().next().is_some() {
                // Its version is never stored unless it is the last, so a save of it conflicts.
                record.saved(Some(encoded.row.clone()));
                latest = Some(encoded);
            }
            Some(Ok(record))
        }));
    }
    let last = latest.map_or_else(|| (schema.reencode)(&key, &stored), Ok)?;
    let version = last.row.version().to_vec();
    let (op, saved) = Op::save(schema, last, &stored)?;
    send_shared(table, place, op, group).await?;
    let saved = saved.unwrap_or(stored);
    for (waiting, mut answer) in group.drain(..).zip(answers) {
        if let Some(Ok(record)) = &mut answer
            && record.stored().version() == version
        {
            record.saved(Some(saved.clone()));
        }
        _ = waiting.caller.send(answer);
    }
    Ok(saved)
}

/// Sends a group's save as a shared call, for which later writes wait if one of the group has given up.
async fn send_shared<M: Model>(
    table: &Table<M>,
    place: &Place,
    op: Op,
    group: &[Waiting<M>],
) -> Result<()> {
    let shards = &table.engine().shards;
    let (redis, key) = (shards.redis()?, shards.keys.record(&place.1));
    redis.outwait_orphans(key.as_bytes()).await?;
    let ((sender, outcome), sending) = (oneshot::channel(), table.clone());
    let call = redis.spawn_shared(&key, async move {
        _ = sender.send(apply(sending.engine(), &op).await);
    });
    if let Some(queue) = table.shared.typed::<Queues<M>>().lock().get_mut(place) {
        queue.saving = Some(call.clone());
    }
    if group.iter().any(|waiting| waiting.caller.is_closed()) {
        redis.orphan(call);
    }
    outcome.await.map_err(|_| task_ended(redis))?.map(drop)
}

fn task_ended(redis: &Redis) -> Error {
    Error::Indeterminate {
        server: redis.to_string(),
        source: Cause::new("the task that was saving the record ended"),
    }
}
