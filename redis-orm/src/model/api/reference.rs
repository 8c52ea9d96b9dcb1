//! Typed references from one record to another.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::record::Record;
use super::table::{Table, batch};
use crate::base::sealed::Seal;
use crate::model::schema::model::Model;
use crate::model::schema::relation::Reference;
use crate::value::{
    Arg, BadValue, Element, Field, FromKeyPart, IdArg, Identifier, KeyPart, Ordered, Values,
    parse_key, to_key,
};
use crate::{Id, Result};

/// The id of a record of `M`, as a field of another. That record may be deleted, unless the field has `on_delete`.
///
/// ```no_run
/// # use redis_orm::prelude::*;
/// #[model]
/// struct User { id: u64, name: String }
/// #[model]
/// struct Post { author: Ref<User>, title: String }
///
/// # async fn run(users: Table<User>, posts: Table<Post>, ann: Record<User>) -> redis_orm::Result<()> {
/// let post = posts.create(Post { author: Ref::from(&ann), title: "Hello".into() }).await?;
/// let author = post.author.load(&users).await?;
/// let page = posts.find(Post::AUTHOR.eq(&ann)).limit(20).list().await?;
/// let authors = Ref::load_many(page.iter().map(|post| &post.author), &users).await?;
/// # Ok(()) }
/// ```
pub struct Ref<M: Model>(M::Id);

impl<M: Model> Ref<M> {
    /// A reference to the record with this id.
    pub fn new(id: impl IdArg<M::Id>) -> Self {
        Self(id.into_id())
    }

    /// The id that it refers to.
    pub fn id(&self) -> &M::Id {
        &self.0
    }

    /// The record that it refers to, if that still exists.
    pub async fn load(&self, table: &Table<M>) -> Result<Option<Record<M>>> {
        table
            .traced("get", Record::get_near(&table.shared, self.0.clone()))
            .await
    }

    /// The records that these refer to, in order and in one round trip.
    pub fn load_many<'a>(
        references: impl IntoIterator<Item = &'a Self>,
        table: &Table<M>,
    ) -> impl Future<Output = Result<Vec<Option<Record<M>>>>> + Send {
        table.load_many(batch(
            references.into_iter().map(|reference| reference.0.clone()),
        ))
    }

    fn rank(&self) -> Vec<u8> {
        Values::collect(false, |out| self.0.write_rank(out))
    }
}

impl<M: Model<Id = Id<M>>> From<Id<M>> for Ref<M> {
    fn from(id: Id<M>) -> Self {
        Self(id)
    }
}

impl<M: Model> From<&Record<M>> for Ref<M> {
    fn from(record: &Record<M>) -> Self {
        Self(record.id().clone())
    }
}

#[diagnostic::do_not_recommend]
impl<M: Model> Arg<Ref<M>> for &Record<M> {
    const SEAL: Seal = Seal;

    fn into_value(self) -> Ref<M> {
        self.into()
    }
}

#[diagnostic::do_not_recommend]
impl<M: Model> Arg<Option<Ref<M>>> for &Record<M> {
    const SEAL: Seal = Seal;

    fn into_value(self) -> Option<Ref<M>> {
        Some(self.into())
    }
}

macro_rules! generated_ids {
    ($($from:ty => $to:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<M: Model<Id = Id<M>>> Arg<$to> for $from {
            const SEAL: Seal = Seal;

            fn into_value(self) -> $to {
                Ref::<M>::new(self).into()
            }
        }
    )*};
}
generated_ids!(Id<M> => Ref<M>, &Id<M> => Ref<M>, Id<M> => Option<Ref<M>>, &Id<M> => Option<Ref<M>>);

impl<M: Model> Clone for Ref<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Model> PartialEq for Ref<M> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<M: Model> Eq for Ref<M> {}

impl<M: Model> PartialOrd for Ref<M> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<M: Model> Ord for Ref<M> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl<M: Model> Hash for Ref<M> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rank().hash(state);
    }
}

impl<M: Model> fmt::Display for Ref<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&to_key(&self.0))
    }
}

impl<M: Model> fmt::Debug for Ref<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ref({self})")
    }
}

impl<M: Model> FromStr for Ref<M> {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let wrong = || {
            BadValue::new(format_args!(
                "expected the id of a {}",
                M::__schema().name()
            ))
        };
        parse_key(text).map(Self).ok_or_else(wrong)
    }
}

impl<M: Model<Id: Serialize>> Serialize for Ref<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de, M: Model<Id: Deserialize<'de>>> Deserialize<'de> for Ref<M> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        M::Id::deserialize(deserializer).map(Self)
    }
}

impl<M: Model> Field for Ref<M> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
        to_key(&self.0).encode(out)
    }

    fn decode(text: &[u8]) -> Result<Self, BadValue> {
        str::from_utf8(text).map_err(BadValue::new)?.parse()
    }
}

/// Text that is put together at compile time.
struct Name([u8; 256], usize);

impl Name {
    /// The encoding of a reference to an id with these, such as `ref(text,int)`.
    const fn of_reference(parts: &[&str]) -> Self {
        let (mut name, mut at) = (Self([0; _], 0), 0);
        while at < parts.len() {
            name.push(if at == 0 { "ref(" } else { "," });
            name.push(parts[at]);
            at += 1;
        }
        name.push(")");
        name
    }

    const fn push(&mut self, text: &str) {
        let free = self.0.split_at_mut(self.1).1;
        assert!(
            text.len() <= free.len(),
            "the `ENCODING`s of a `Ref`'s id are too long"
        );
        free.split_at_mut(text.len())
            .0
            .copy_from_slice(text.as_bytes());
        self.1 += text.len();
    }

    const fn as_str(&self) -> &str {
        match str::from_utf8(self.0.split_at(self.1).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }
}

impl<M: Model> Ordered for Ref<M> {
    const ENCODING: &'static str = Name::as_str(&const { Name::of_reference(M::Id::ENCODINGS) });

    fn write_ordered(&self, out: &mut Vec<u8>) {
        self.0.write_rank(&mut Values::new(out, b"", false));
    }
}

impl<M: Model> Element for Ref<M> {}

#[diagnostic::do_not_recommend]
impl<M: Model> Reference for Ref<M> {
    type Target = M;
}

#[diagnostic::do_not_recommend]
impl<M: Model> Reference for Option<Ref<M>> {
    type Target = M;
}

impl<M: Model> KeyPart for Ref<M> {
    fn write_part(&self, out: &mut String) {
        self.0.write_part(out);
    }
}

impl<M: Model> FromKeyPart for Ref<M> {
    fn read_part(rest: &mut &str) -> Option<Self> {
        M::Id::read_part(rest).map(Self)
    }
}
