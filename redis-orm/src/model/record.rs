//! A stored record in memory.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Serialize, Serializer};

use super::encode::Draft;
use super::op::Op;
use super::row::Row;
use super::write::found;
use super::{Model, Table};
use crate::base::error::Cause;
use crate::value::to_key;
use crate::{Error, Result};

/// A stored `M`, which it derefs to. Change its fields, and then [`save`](Self::save) it.
///
/// It serialises as `M` does, with a field `id` added if its id is generated.
#[derive(Clone)]
pub struct Record<M: Model> {
    // The underscores keep these from hiding the model's own fields in error messages.
    _value: M,
    _id: M::Id,
    _table: Table<M>,
    _stored: Row,
}

/// One of a record's index entries, from [`Record::tags`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tag {
    /// The field's stored name.
    pub field: &'static str,
    /// The text of its value, or of one element, or `key=value` for a map. `None` is the value `None`.
    pub value: Option<String>,
}

impl<M: Model> Record<M> {
    pub(super) fn new(table: Table<M>, id: M::Id, value: M, stored: Row) -> Self {
        Self {
            _value: value,
            _id: id,
            _table: table,
            _stored: stored,
        }
    }

    /// Its id.
    pub fn id(&self) -> &M::Id {
        &self._id
    }

    /// The plain value.
    pub fn into_inner(self) -> M {
        self._value
    }

    /// Writes the fields that changed.
    ///
    /// It gives [`Error::Conflict`] if the stored record changed after this one was loaded, and
    /// [`Error::NotFound`] if it was deleted or has expired.
    pub async fn save(&mut self) -> Result<()> {
        let (op, row) = self.changes()?;
        let engine = &self._table.engine;
        engine.traced("save", engine.submit(op)).await?;
        self.saved(row);
        Ok(())
    }

    /// The op that saves it, and what is stored after that if anything changes.
    pub(super) fn changes(&self) -> Result<(Op, Option<Row>)> {
        let (schema, key) = (self._table.engine.schema, to_key(&self._id));
        if !schema.generates_ids() && to_key(&self._value.__id()) != key {
            return Err(Error::Invalid {
                model: schema.name(),
                id: key,
                field: Some(schema.indexes[0].about.fields.join(", ")),
                source: Cause::new(
                    "an id cannot be changed; create a new record, and delete this one",
                ),
            });
        }
        let draft = Draft::valid(&self._value, &self._id)?;
        // The stored text may hold more than this program reads, so the comparison is with what it did read.
        let loaded = (schema.redraft)(&key, &self._stored);
        let read = loaded.as_ref().map_or(&self._stored, |loaded| &loaded.row);
        Ok(Op::save(schema, draft, &self._stored, read))
    }

    pub(super) fn saved(&mut self, row: Option<Row>) {
        if let Some(row) = row {
            self._stored = row;
        }
    }

    /// Reads the record again, dropping any unsaved changes. It gives [`Error::NotFound`] if it is gone.
    pub async fn reload(&mut self) -> Result<()> {
        let table = &self._table;
        *self = table.engine.traced("reload", table.load(&self._id)).await?;
        Ok(())
    }

    /// Deletes the record, and says whether it was still there.
    ///
    /// It gives [`Error::Conflict`] if the stored record changed after this one was loaded.
    /// [`Table::delete`] deletes whatever has the id.
    pub async fn delete(self) -> Result<bool> {
        let engine = &self._table.engine;
        found(
            engine
                .traced("delete", engine.submit(self.deletion()))
                .await,
        )
    }

    pub(super) fn deletion(&self) -> Op {
        Op::delete(
            M::__schema(),
            &to_key(&self._id),
            Some(self._stored.version()),
        )
    }

    /// Its deletion, for as long as the fields at these positions do not change.
    pub(super) fn deletion_while(&self, fields: &[usize]) -> Op {
        Op::delete_while(M::__schema(), &to_key(&self._id), &self._stored, fields)
    }

    pub(super) fn table(&self) -> &Table<M> {
        &self._table
    }

    /// The index entries of the record as it was last loaded or saved.
    pub fn tags(&self) -> Vec<Tag> {
        let schema = M::__schema();
        let draft = (schema.redraft)(&to_key(&self._id), &self._stored);
        let row = draft.as_ref().map_or(&self._stored, |draft| &draft.row);
        let mut tags = Vec::new();
        for (at, spec) in schema.fields.iter().enumerate() {
            let (field, Some(shape)) = (spec.name, spec.shape) else {
                continue;
            };
            let values = match (row.get(at), shape.collection) {
                (None, _) => vec![None],
                (Some(text), None) => vec![Some(String::from_utf8_lossy(text).into_owned())],
                (Some(text), Some(_)) => elements(text).into_iter().map(Some).collect(),
            };
            tags.extend(values.into_iter().map(|value| Tag { field, value }));
        }
        tags
    }
}

fn elements(json: &[u8]) -> Vec<String> {
    serde_json::from_slice(json).unwrap_or_else(|_| {
        let map: std::collections::BTreeMap<String, String> =
            serde_json::from_slice(json).unwrap_or_default();
        map.iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect()
    })
}

impl<M: Model> Deref for Record<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self._value
    }
}

impl<M: Model> DerefMut for Record<M> {
    fn deref_mut(&mut self) -> &mut M {
        &mut self._value
    }
}

impl<M: Model + fmt::Debug> fmt::Debug for Record<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Record")
            .field(&format_args!("{}", to_key(&self._id)))
            .field(&self._value)
            .finish()
    }
}

/// Records are equal if their ids and their values are.
impl<M: Model + PartialEq> PartialEq for Record<M> {
    fn eq(&self, other: &Self) -> bool {
        self._value == other._value && to_key(&self._id) == to_key(&other._id)
    }
}

impl<M: Model + Serialize> Serialize for Record<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct WithId<'a, M> {
            id: String,
            #[serde(flatten)]
            value: &'a M,
        }
        if M::__schema().generates_ids() {
            WithId {
                id: to_key(&self._id),
                value: &self._value,
            }
            .serialize(serializer)
        } else {
            self._value.serialize(serializer)
        }
    }
}
