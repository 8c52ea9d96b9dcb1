//! Writing through a cache.

use std::borrow::Borrow;
use std::sync::Arc;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::cache::{Cache, OriginError};
use super::key_arg::{KeyArg, key_of};
use super::traits::{Cached, WriteOrigin};
use crate::cache::engine::write::{self, KeysFrom};
use crate::cache::schema::Content;
use crate::cache::store::address::Address;
use crate::{Arg, Result};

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
            let addresses = self.addresses([new.cache_key()]);
            let create = async { Ok(vec![self.origin.create(new).await?]) };
            Ok(self
                .write(KeysFrom::Origin, addresses, create)
                .await?
                .swap_remove(0))
        })
    }

    /// Changes a row, and gives it as the origin stored it. To change a row's key or owner, use a
    /// [`Guard`](crate::Guard) with both keys: this call cannot know the old one.
    pub fn save(&self, changed: T) -> BoxFuture<'_, Result<Arc<T>>>
    where
        T::Origin: WriteOrigin<T>,
    {
        Box::pin(async move {
            self.save_one(self.addresses([changed.cache_key()]), async {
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
        self.save_one(self.addresses([changed.borrow().cache_key()]), write)
    }

    /// Removes a row.
    pub fn delete<'a>(&'a self, key: impl KeyArg<T::Key> + 'a) -> BoxFuture<'a, Result<()>>
    where
        T::Origin: WriteOrigin<T>,
    {
        Box::pin(async move {
            let key: T::Key = key_of(&key);
            self.remove(self.address(&key).map(|address| vec![address]), async {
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
        Box::pin(self.write(
            KeysFrom::Origin,
            self.addresses(new.iter().map(T::cache_key)),
            async {
                if new.is_empty() {
                    return Ok(new);
                }
                self.origin.create_many(new).await
            },
        ))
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
        Box::pin(self.write(
            KeysFrom::Caller,
            self.addresses(changed.iter().map(T::cache_key)),
            async {
                if changed.is_empty() {
                    return Ok(changed);
                }
                self.origin.save_many(changed).await
            },
        ))
    }

    /// [`save_many`](Self::save_many), with `write` in place of the origin. It runs even for no rows.
    pub fn save_many_with(
        &self,
        changed: impl IntoIterator<Item: Borrow<T>>,
        write: impl Future<Output = Result<Vec<T>, OriginError<T>>> + Send,
    ) -> impl Future<Output = Result<Vec<Arc<T>>>> + Send {
        self.write(
            KeysFrom::Caller,
            self.addresses(changed.into_iter().map(|row| row.borrow().cache_key())),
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
        Box::pin(self.remove(self.addresses(&keys), async move {
            self.origin.delete_many(&keys).await
        }))
    }

    async fn save_one(
        &self,
        addresses: Result<Vec<Address>>,
        write: impl Future<Output = Result<T, OriginError<T>>>,
    ) -> Result<Arc<T>> {
        Ok(self
            .write(KeysFrom::Caller, addresses, write.map_ok(|row| vec![row]))
            .await?
            .swap_remove(0))
    }

    async fn write(
        &self,
        keys_from: KeysFrom,
        addresses: Result<Vec<Address>>,
        write: impl Future<Output = Result<Vec<T>, OriginError<T>>>,
    ) -> Result<Vec<Arc<T>>> {
        let write = write.map_ok(|rows| Vec::from_iter(rows.into_iter().map(Arc::new)));
        // A row whose key is too long to have an address has no entry to keep right.
        let entry = |row: &Arc<T>| {
            Some((
                self.address(&row.cache_key()).ok()?,
                Content::Row(row.clone()),
            ))
        };
        let written = |rows: &Vec<Arc<T>>| rows.iter().filter_map(entry).collect();
        write::through(
            &self.engine,
            addresses?,
            keys_from,
            write.map_err(Into::into),
            written,
        )
        .instrument(self.engine.write_span("save"))
        .await
    }

    async fn remove(
        &self,
        addresses: Result<Vec<Address>>,
        delete: impl Future<Output = Result<(), OriginError<T>>>,
    ) -> Result<()> {
        let addresses = addresses?;
        if addresses.is_empty() {
            return Ok(());
        }
        let gone = Vec::from_iter(
            addresses
                .iter()
                .map(|address| (address.clone(), Content::Absent)),
        );
        write::through(
            &self.engine,
            addresses,
            KeysFrom::Caller,
            delete.map_err(Into::into),
            |()| gone,
        )
        .instrument(self.engine.write_span("delete"))
        .await
    }
}
