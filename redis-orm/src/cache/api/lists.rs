//! One-to-many lists.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::cache::Cache;
use super::key_arg::{KeyArg, key_of};
use super::traits::{Cached, ListOrigin, Listed, Serial};
use crate::base::error::BoxError;
use crate::cache::engine::read::{self, OTHER_KEY, Source};
use crate::cache::engine::{ids, write};
use crate::cache::schema::{Content, Row};
use crate::cache::store::address::Address;
use crate::{Error, Result};

/// `T::Origin`, named by way of [`Listed`], so that a type that has no lists is not also told that its
/// origin cannot load them.
pub type OriginOf<T> = <<T as Listed>::Owner as Then<<T as Cached>::Origin>>::Next;

/// Gives `T`, once `Self` is known.
pub trait Then<T> {
    /// `T`.
    type Next;
}

impl<S, T> Then<T> for S {
    type Next = T;
}

impl<T: Cached> Cache<T> {
    /// Every row of this owner, in key order.
    pub fn list<'a>(
        &'a self,
        owner: impl KeyArg<T::Owner> + 'a,
    ) -> BoxFuture<'a, Result<Vec<Arc<T>>>>
    where
        T: Listed,
        OriginOf<T>: ListOrigin<T>,
    {
        Box::pin(async move {
            let list = self.read_list(&owner).await?;
            let rows = list
                .elements()
                .iter()
                .filter_map(|(_, row)| row.clone().downcast::<T>().ok());
            let mut rows: Vec<_> = rows.map(|row| (row.cache_key(), row)).collect();
            rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            rows.dedup_by(|a, b| a.0 == b.0);
            Ok(rows.into_iter().map(|(_, row)| row).collect())
        })
    }

    /// Drops a list and its elements. Call it after a write that was committed elsewhere.
    pub fn invalidate_list<'a>(
        &'a self,
        owner: impl KeyArg<T::Owner> + 'a,
    ) -> BoxFuture<'a, Result<()>>
    where
        T: Listed,
    {
        Box::pin(async move {
            write::invalidate(&self.engine, vec![self.list_address(&owner)?])
                .instrument(self.engine.write_span("invalidate_list"))
                .await
        })
    }

    /// An id above every id of this owner, which no other caller gets. The first is 1.
    pub fn next_id<'a>(
        &'a self,
        owner: impl KeyArg<T::Owner> + 'a,
    ) -> BoxFuture<'a, Result<T::Element>>
    where
        T: Listed<Element: Serial>,
        OriginOf<T>: ListOrigin<T>,
    {
        Box::pin(async move {
            let address = self.list_address(&owner)?;
            let id = ids::next(&self.engine, &address, self.read_list(&owner))
                .instrument(self.engine.write_span("next_id"))
                .await?;
            id.and_then(|id| id.try_into().ok())
                .ok_or_else(|| Error::Refused {
                    reason: format!(
                        "{} {:?} has no id left above its highest that fits `{}` and `i64`",
                        self.engine.name(),
                        self.engine.label(&address),
                        std::any::type_name::<T::Element>(),
                    ),
                })
        })
    }

    async fn read_list(&self, owner: &impl KeyArg<T::Owner>) -> Result<Content>
    where
        T: Listed,
        OriginOf<T>: ListOrigin<T>,
    {
        let address = self.list_address(owner)?;
        let source = || {
            let asked = Arc::new((self.clone(), key_of(owner), address.clone()));
            Source::origin(move || {
                let asked = asked.clone();
                async move {
                    let (cache, owner, list) = &*asked;
                    let rows = cache.origin.load_list(owner).await;
                    cache.elements(list, rows.map_err(Into::into)?)
                }
            })
        };
        read::get(&self.engine, address.clone(), source).await
    }

    fn elements(&self, list: &Address, rows: Vec<T>) -> Result<Content, BoxError> {
        let mut seen = HashSet::with_capacity(rows.len());
        let element = |row: T| {
            let address = self.address(&row.cache_key())?;
            match address.element() {
                Some(field) if address.key() == list.key() && seen.insert(field.to_owned()) => {
                    Ok((field.to_owned(), Arc::new(row) as Row))
                }
                _ => Err(BoxError::from(OTHER_KEY)),
            }
        };
        rows.into_iter()
            .map(element)
            .collect::<Result<_, _>>()
            .map(Content::List)
    }

    fn list_address(&self, owner: &impl KeyArg<T::Owner>) -> Result<Address>
    where
        T: Listed,
    {
        let list = self.engine.keys()?.list(|out| owner.write_part(out))?;
        // Only the owner can be a tag of a list.
        self.engine.tagged(list, &[owner])
    }
}
