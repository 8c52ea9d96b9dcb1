//! Keeping caches right around a commit of the user's own.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::{join_all, try_join_all};
use tracing::{Instrument, debug_span};

use super::engine::{Engine, Slot, Writing};
use super::{Cache, Cached};
use crate::base::error::BoxError;
use crate::{Db, Error, KeyPart, Result};

/// The entries that a transaction of your own changes, from [`Db::guard`].
#[must_use = "call `commit`"]
pub struct Guard {
    caches: Vec<(Arc<Engine>, Vec<Slot>)>,
    error: Option<Error>,
}

impl Db {
    /// Starts naming the entries that a transaction changes. Run its statements first, and give its
    /// commit to [`Guard::commit`].
    pub fn guard(&self) -> Guard {
        Guard {
            caches: Vec::new(),
            error: None,
        }
    }
}

impl Guard {
    /// Adds the entry of a row that the transaction creates, changes or deletes. For a row whose key
    /// changes, add both keys.
    pub fn entry<T: Cached, Q>(mut self, cache: &Cache<T>, key: &Q) -> Self
    where
        T::Key: Borrow<Q>,
        Q: KeyPart + ToOwned<Owned = T::Key> + ?Sized,
    {
        let known = self
            .caches
            .iter_mut()
            .find(|(engine, _)| Arc::ptr_eq(engine, &cache.engine));
        match (cache.slot(key), known) {
            (Ok(slot), Some((_, slots))) => slots.push(slot),
            (Ok(slot), None) => self.caches.push((cache.engine.clone(), vec![slot])),
            (Err(error), _) => self.error = Some(error),
        }
        self
    }

    /// Runs `commit` with the entries dropped, and keeps them from being cached until it has ended.
    /// Its outcomes are those of [`Cache::save`]. If Redis refuses, `commit` is dropped unpolled.
    pub async fn commit<R, E: Into<BoxError>>(
        self,
        commit: impl Future<Output = Result<R, E>>,
    ) -> Result<R> {
        let work = async {
            self.error.map_or(Ok(()), Err)?;
            if self.caches.is_empty() {
                return commit.await.map_err(|source| Error::Origin {
                    cache: "a guard".to_owned(),
                    key: String::new(),
                    source: crate::Cause::new(source),
                });
            }
            let begin =
                |(engine, slots)| async move { Writing::begin(&engine, slots, false).await };
            let writings = try_join_all(self.caches.into_iter().map(begin)).await?;
            let committed = Writing::during(&writings, commit.map_err(Into::into)).await?;
            let finishes: Vec<_> = writings.iter().map(|writing| writing.finish(&[])).collect();
            join_all(finishes)
                .await
                .into_iter()
                .collect::<Result<()>>()?;
            Ok(committed)
        };
        work.instrument(debug_span!("cache.guard")).await
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.caches.iter().flat_map(|(engine, slots)| {
            slots
                .iter()
                .map(|slot| (engine.name(), engine.keys.label(slot)))
        });
        f.debug_list().entries(entries).finish()
    }
}
