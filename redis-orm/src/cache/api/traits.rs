//! A cached type, which `#[cached]` describes, and its origin, which the user writes.

use futures_util::{StreamExt, TryStreamExt, stream};

use crate::KeyPart;
use crate::base::sealed::Seal;
use crate::cache::schema::{Codec, Options};

/// How many `load`s the default `load_many` runs at once.
const LOADS_AT_ONCE: usize = 16;

/// Seals [`Cached`] and [`Listed`]: only `#[cached]` implements it.
pub trait Declared {}

/// A type that is kept in a [`Cache`](crate::Cache). `#[cached]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not cached",
    note = "put `#[cached(origin = YourOrigin)]` on it"
)]
pub trait Cached: Declared + Sized + Send + Sync + 'static {
    /// The key field's type, or a tuple of the key fields' types.
    type Key: KeyPart + Clone + Send + Sync + 'static;

    /// Where the rows come from.
    type Origin: Origin<Self>;

    #[doc(hidden)]
    const OPTIONS: Options;

    #[doc(hidden)]
    const CODEC: Codec<Self>;

    /// Writes the part of a key that names its list.
    #[doc(hidden)]
    const WRITE_OWNER: Option<fn(&Self::Key, &mut String)> = None;

    /// The parts of a key that are tags.
    #[doc(hidden)]
    fn __tags(_key: &Self::Key) -> Vec<&dyn KeyPart> {
        Vec::new()
    }

    /// This row's key.
    fn cache_key(&self) -> Self::Key;
}

/// A cached type whose rows belong to lists. `#[cached(list_by = "…")]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not cached in lists",
    note = "name the field that its rows are listed by, as in `#[cached(list_by = \"owner\")]`"
)]
pub trait Listed: Cached<Key: Ord> {
    /// The type of the `list_by` field.
    type Owner: KeyPart + Clone + Send + Sync + 'static;

    /// The rest of the key.
    type Element;
}

/// An integer type, which [`next_id`](crate::Cache::next_id) can count in.
#[diagnostic::on_unimplemented(
    message = "`next_id` needs a key that is an integer, not a `{Self}`",
    label = "this cache's elements are not numbered"
)]
pub trait Serial: TryFrom<i64> {
    #[doc(hidden)]
    const SEAL: Seal;
}

macro_rules! serial {
    ($($integer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Serial for $integer {
            const SEAL: Seal = Seal;
        }
    )*};
}
serial!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

/// Reads the rows of a cached type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot load `{T}`",
    label = "not an origin of `{T}`",
    note = "add `impl Origin<{T}> for {Self}`, with `type Error` and `async fn load`"
)]
pub trait Origin<T: Cached>: Send + Sync + 'static {
    /// The origin's own error, which [`Error::Origin`](crate::Error::Origin) carries.
    type Error: Into<Box<dyn std::error::Error + Send + Sync>> + Send;

    /// The row with this key, if there is one.
    fn load(&self, key: &T::Key) -> impl Future<Output = Result<Option<T>, Self::Error>> + Send;

    /// The rows that exist, in any order. The default runs sixteen `load`s at a time.
    fn load_many(
        &self,
        keys: &[T::Key],
    ) -> impl Future<Output = Result<Vec<T>, Self::Error>> + Send {
        let loads: Vec<_> = keys.iter().map(|key| self.load(key)).collect();
        async {
            let rows: Vec<_> = stream::iter(loads)
                .buffer_unordered(LOADS_AT_ONCE)
                .try_collect()
                .await?;
            Ok(rows.into_iter().flatten().collect())
        }
    }
}

/// Changes the rows of a cached type. Each call returns once its change is committed.
///
/// The `_many` forms default to one call after another, and stop at the first error.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot write `{T}`",
    label = "this call writes to the origin",
    note = "add `impl WriteOrigin<{T}> for {Self}`, with `create`, `save` and `delete`"
)]
pub trait WriteOrigin<T: Cached>: Origin<T> {
    /// Adds a row, and gives it as it was stored. The origin may assign its key.
    fn create(&self, new: T) -> impl Future<Output = Result<T, Self::Error>> + Send;

    /// Changes a row, and gives it as it was stored.
    fn save(&self, changed: T) -> impl Future<Output = Result<T, Self::Error>> + Send;

    /// Removes a row, if there is one.
    fn delete(&self, key: &T::Key) -> impl Future<Output = Result<(), Self::Error>> + Send;

    /// Adds rows, and gives them as they were stored.
    fn create_many(&self, new: Vec<T>) -> impl Future<Output = Result<Vec<T>, Self::Error>> + Send {
        in_turn(new, |row| self.create(row))
    }

    /// Changes rows, and gives them as they were stored.
    fn save_many(
        &self,
        changed: Vec<T>,
    ) -> impl Future<Output = Result<Vec<T>, Self::Error>> + Send {
        in_turn(changed, |row| self.save(row))
    }

    /// Removes rows.
    fn delete_many(&self, keys: &[T::Key]) -> impl Future<Output = Result<(), Self::Error>> + Send {
        async move {
            for key in keys {
                self.delete(key).await?;
            }
            Ok(())
        }
    }
}

/// Reads whole lists of a cached type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot load lists of `{T}`",
    label = "this call reads a list from the origin",
    note = "add `impl ListOrigin<{T}> for {Self}`, with `async fn load_list`"
)]
pub trait ListOrigin<T: Listed>: Origin<T> {
    /// Every row of this owner, in any order.
    fn load_list(
        &self,
        owner: &T::Owner,
    ) -> impl Future<Output = Result<Vec<T>, Self::Error>> + Send;
}

async fn in_turn<T, E, F>(rows: Vec<T>, write: impl Fn(T) -> F) -> Result<Vec<T>, E>
where
    F: Future<Output = Result<T, E>>,
{
    let mut stored = Vec::with_capacity(rows.len());
    for row in rows {
        stored.push(write(row).await?);
    }
    Ok(stored)
}
