//! One-to-many lists.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::engine::{Content, Shared, Slot};
use super::typed::OTHER_KEY;
use super::{Cache, Cached, ListOrigin, Listed, Serial};
use crate::base::error::BoxError;
use crate::{Error, KeyPart, Result};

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
    pub fn list<'a>(&'a self, owner: &'a T::Owner) -> BoxFuture<'a, Result<Vec<Arc<T>>>>
    where
        T: Listed,
        OriginOf<T>: ListOrigin<T>,
    {
        Box::pin(async move {
            let list = self.read_list(owner).await?;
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
    pub fn invalidate_list<'a>(&'a self, owner: &'a T::Owner) -> BoxFuture<'a, Result<()>>
    where
        T: Listed,
    {
        Box::pin(async move {
            self.engine
                .invalidate(&[self.list_slot(owner)?])
                .instrument(self.engine.span("invalidate_list"))
                .await
        })
    }

    /// An id above every id of this owner, which no other caller gets. The first is 1.
    pub fn next_id<'a>(&'a self, owner: &'a T::Owner) -> BoxFuture<'a, Result<T::Element>>
    where
        T: Listed<Element: Serial>,
        OriginOf<T>: ListOrigin<T>,
    {
        Box::pin(async move {
            let slot = self.list_slot(owner)?;
            let id = self
                .engine
                .next_id(&slot, self.read_list(owner))
                .instrument(self.engine.span("next_id"))
                .await?;
            id.and_then(|id| id.try_into().ok())
                .ok_or_else(|| Error::Refused {
                    reason: format!(
                        "{} {:?} has no id left above its highest that fits `{}` and `i64`",
                        self.engine.name(),
                        self.engine.keys.label(&slot),
                        std::any::type_name::<T::Element>(),
                    ),
                })
        })
    }

    async fn read_list(&self, owner: &T::Owner) -> Result<Content>
    where
        T: Listed,
        OriginOf<T>: ListOrigin<T>,
    {
        let slot = self.list_slot(owner)?;
        let load = || async {
            self.elements(
                &slot,
                self.origin.load_list(owner).await.map_err(Into::into)?,
            )
        };
        self.engine.get(slot.clone(), load).await
    }

    fn elements(&self, list: &Slot, rows: Vec<T>) -> Result<Content, BoxError> {
        let mut seen = HashSet::with_capacity(rows.len());
        let element = |row: T| {
            let slot = self.slot(&row.cache_key())?;
            match slot.element() {
                Some(field) if slot.key() == list.key() && seen.insert(field.to_owned()) => {
                    Ok((field.to_owned(), Arc::new(row) as Shared))
                }
                _ => Err(BoxError::from(OTHER_KEY)),
            }
        };
        rows.into_iter()
            .map(element)
            .collect::<Result<_, _>>()
            .map(Content::List)
    }

    fn list_slot(&self, owner: &T::Owner) -> Result<Slot>
    where
        T: Listed,
    {
        self.engine.keys.list(|out| owner.write_part(out))
    }
}
