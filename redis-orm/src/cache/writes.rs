//! Writing through a cache.

use std::borrow::Borrow;
use std::slice;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::engine::{Content, Slot, Writing};
use super::handle::OriginError;
use super::{Cache, Cached, WriteOrigin};
use crate::{Arg, KeyPart, Result};

// A call with a bound on the origin gives a boxed future: rustc would report an opaque one's unmet
// bound three times.
/// Every write goes to the origin first, and has one of four outcomes:
///
/// | result | the origin |
/// | --- | --- |
/// | `Ok` | committed |
/// | [`Error::Unconfirmed`](crate::Error::Unconfirmed) | committed; Redis did not answer afterwards |
/// | [`Error::Origin`](crate::Error::Origin) | failed, with this error |
/// | any other error | was not touched |
impl<T: Cached> Cache<T> {
    /// Adds a row, and gives it as the origin stored it.
    pub fn create(&self, new: T) -> BoxFuture<'_, Result<Arc<T>>>
    where
        T::Origin: WriteOrigin<T>,
    {
        Box::pin(async move {
            let slots = self.slots([new.cache_key()]);
            let create = async { Ok(vec![self.origin.create(new).await?]) };
            Ok(self.write(slots, create).await?.swap_remove(0))
        })
    }

    /// Changes a row, and gives it as the origin stored it. To change a row's key or owner, use a
    /// [`Guard`](crate::Guard) with both keys: this call cannot know the old one.
    pub fn save(&self, changed: T) -> BoxFuture<'_, Result<Arc<T>>>
    where
        T::Origin: WriteOrigin<T>,
    {
        Box::pin(async move {
            self.save_one(self.slots([changed.cache_key()]), async {
                self.origin.save(changed).await
            })
            .await
        })
    }

    /// [`save`](Self::save), with `write` in place of the origin. `changed` gives the key, and `write`
    /// the row as it was stored.
    pub fn save_with(
        &self,
        changed: impl Borrow<T>,
        write: impl Future<Output = Result<T, OriginError<T>>> + Send,
    ) -> impl Future<Output = Result<Arc<T>>> + Send {
        self.save_one(self.slots([changed.borrow().cache_key()]), write)
    }

    /// Removes a row.
    pub fn delete<'a, Q>(&'a self, key: &'a Q) -> BoxFuture<'a, Result<()>>
    where
        T::Origin: WriteOrigin<T>,
        T::Key: Borrow<Q>,
        Q: KeyPart + ToOwned<Owned = T::Key> + Sync + ?Sized,
    {
        Box::pin(async move {
            let key = key.to_owned();
            self.remove(self.slots([key.clone()]), async {
                self.origin.delete(&key).await
            })
            .await
        })
    }

    /// Adds rows with one `create_many`, and gives them as the origin stored them.
    pub fn create_many(
        &self,
        new: impl IntoIterator<Item = T>,
    ) -> BoxFuture<'_, Result<Vec<Arc<T>>>>
    where
        T::Origin: WriteOrigin<T>,
    {
        let new: Vec<_> = new.into_iter().collect();
        Box::pin(self.write(self.slots(new.iter().map(T::cache_key)), async {
            if new.is_empty() {
                return Ok(new);
            }
            self.origin.create_many(new).await
        }))
    }

    /// Changes rows with one `save_many`, and gives them as the origin stored them.
    pub fn save_many(
        &self,
        changed: impl IntoIterator<Item = T>,
    ) -> BoxFuture<'_, Result<Vec<Arc<T>>>>
    where
        T::Origin: WriteOrigin<T>,
    {
        let changed: Vec<_> = changed.into_iter().collect();
        Box::pin(
            self.write(self.slots(changed.iter().map(T::cache_key)), async {
                if changed.is_empty() {
                    return Ok(changed);
                }
                self.origin.save_many(changed).await
            }),
        )
    }

    /// [`save_many`](Self::save_many), with `write` in place of the origin. It runs even for no rows.
    pub fn save_many_with(
        &self,
        changed: impl IntoIterator<Item: Borrow<T>>,
        write: impl Future<Output = Result<Vec<T>, OriginError<T>>> + Send,
    ) -> impl Future<Output = Result<Vec<Arc<T>>>> + Send {
        self.write(
            self.slots(changed.into_iter().map(|row| row.borrow().cache_key())),
            write,
        )
    }

    /// Removes rows with one `delete_many`.
    pub fn delete_many(
        &self,
        keys: impl IntoIterator<Item: Arg<T::Key>>,
    ) -> BoxFuture<'_, Result<()>>
    where
        T::Origin: WriteOrigin<T>,
    {
        let keys: Vec<T::Key> = keys.into_iter().map(Arg::into_value).collect();
        Box::pin(self.remove(self.slots(&keys), async move {
            self.origin.delete_many(&keys).await
        }))
    }

    async fn save_one(
        &self,
        slots: Result<Vec<Slot>>,
        write: impl Future<Output = Result<T, OriginError<T>>>,
    ) -> Result<Arc<T>> {
        Ok(self
            .write(slots, write.map_ok(|row| vec![row]))
            .await?
            .swap_remove(0))
    }

    async fn write(
        &self,
        slots: Result<Vec<Slot>>,
        write: impl Future<Output = Result<Vec<T>, OriginError<T>>>,
    ) -> Result<Vec<Arc<T>>> {
        let work = async {
            let writing = Writing::begin(&self.engine, slots?, true).await?;
            let rows =
                Writing::during(slice::from_ref(&writing), write.map_err(Into::into)).await?;
            let rows: Vec<_> = rows.into_iter().map(Arc::new).collect();
            // A key that is too long for a slot has no entry to keep right.
            let written: Vec<_> = rows
                .iter()
                .filter_map(|row| {
                    Some((self.slot(&row.cache_key()).ok()?, Content::Row(row.clone())))
                })
                .collect();
            writing.finish(&written).await?;
            Ok(rows)
        };
        work.instrument(self.engine.span("save")).await
    }

    async fn remove(
        &self,
        slots: Result<Vec<Slot>>,
        delete: impl Future<Output = Result<(), OriginError<T>>>,
    ) -> Result<()> {
        let work = async {
            let slots = slots?;
            if slots.is_empty() {
                return Ok(());
            }
            let gone: Vec<_> = slots
                .iter()
                .map(|slot| (slot.clone(), Content::Absent))
                .collect();
            let writing = Writing::begin(&self.engine, slots, true).await?;
            Writing::during(slice::from_ref(&writing), delete.map_err(Into::into)).await?;
            writing.finish(&gone).await
        };
        work.instrument(self.engine.span("delete")).await
    }
}
