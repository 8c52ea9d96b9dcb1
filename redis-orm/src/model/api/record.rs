//! A stored record in memory.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use crate::Result;
use crate::model::schema::encoded::Encoded;
use crate::model::schema::model::{Model, decode, encode_changed};
use crate::model::schema::row::Row;
use crate::model::write::op::Op;
use crate::model::write::send::found;
use crate::model::write::shared::Shared;
use crate::value::{to_key, words_of};

/// A stored `M`, which it derefs to. Change its fields, and then [`save`](Self::save) it.
///
/// It serialises as `M` does, with a field `id` added if its id is generated.
#[derive(Clone)]
pub struct Record<M: Model> {
    // The underscores keep these from hiding the model's own fields in error messages.
    _value: M,
    _id: M::Id,
    _table: Arc<Shared>,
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
    pub(super) fn new(table: &Arc<Shared>, id: M::Id, value: M, stored: Row) -> Self {
        Self {
            _value: value,
            _id: id,
            _table: table.clone(),
            _stored: stored,
        }
    }

    /// Decodes a row. `key` is the id as text.
    pub(super) fn from_row(
        table: &Arc<Shared>,
        id: M::Id,
        key: &str,
        mut row: Row,
    ) -> Result<Self> {
        Ok(Self::new(table, id, decode(key, &mut row)?, row))
    }

    pub(super) async fn get(table: &Arc<Shared>, id: M::Id) -> Result<Option<Self>> {
        let key = to_key(&id);
        let row = table.engine.get(&key).await?;
        row.map(|row| Self::from_row(table, id, &key, row))
            .transpose()
    }

    /// [`get`](Self::get), through the copies in this process if the model keeps any.
    pub(super) async fn get_near(table: &Arc<Shared>, id: M::Id) -> Result<Option<Self>> {
        if M::__schema().options.near == 0 {
            return Self::get(table, id).await;
        }
        let key = to_key(&id);
        match table.engine.copy(&key) {
            Some(row) => Self::from_row(table, id, &key, row).map(Some),
            None => Ok(Box::pin(Self::get_many(table, vec![id], true))
                .await?
                .swap_remove(0)),
        }
    }

    /// With `near`, copies in this process will do.
    pub(super) async fn get_many(
        table: &Arc<Shared>,
        ids: Vec<M::Id>,
        near: bool,
    ) -> Result<Vec<Option<Self>>> {
        let keys: Vec<String> = ids.iter().map(to_key).collect();
        let rows = match near {
            true => table.engine.get_many_near(&keys).await?,
            false => table.engine.get_many(&keys).await?,
        };
        let found = ids.into_iter().zip(&keys).zip(rows);
        found
            .map(|((id, key), row)| {
                row.map(|row| Self::from_row(table, id, key, row))
                    .transpose()
            })
            .collect()
    }

    /// [`get`](Self::get), for a record that must exist.
    pub(super) async fn load(table: &Arc<Shared>, id: &M::Id) -> Result<Self> {
        let record = Self::get(table, id.clone()).await?;
        record.ok_or_else(|| M::__schema().not_found(&to_key(id)))
    }

    /// Its id.
    pub fn id(&self) -> &M::Id {
        &self._id
    }

    /// A value for HTTP's `ETag` header, quotes included. It changes with every write that changes the record.
    /// See [`Update::if_match`](crate::Update::if_match).
    pub fn etag(&self) -> String {
        format!("\"{}\"", self._stored.version().escape_ascii())
    }

    /// The plain value.
    pub fn into_inner(self) -> M {
        self._value
    }

    /// Writes the fields that changed.
    ///
    /// It gives [`Error::Conflict`](crate::Error::Conflict) if the stored record changed after this one was loaded, and
    /// [`Error::NotFound`](crate::Error::NotFound) if it was deleted or has expired.
    pub async fn save(&mut self) -> Result<()> {
        let (op, row) = self.changes()?;
        self._table.traced("save", self._table.submit(op)).await?;
        self.saved(row);
        Ok(())
    }

    /// The op that saves it, and what is stored after that if anything changes.
    pub(super) fn changes(&mut self) -> Result<(Op, Option<Row>)> {
        Op::save(M::__schema(), self.encode()?, &self._stored)
    }

    /// Runs its hooks and its validation, and encodes it.
    pub(super) fn encode(&mut self) -> Result<Encoded> {
        encode_changed(&mut self._value, &self._id, &self._stored)
    }

    /// The record as it was last loaded or saved.
    pub(super) fn stored(&self) -> &Row {
        &self._stored
    }

    /// Takes the row from [`changes`](Self::changes), once its op has been applied.
    pub(super) fn saved(&mut self, row: Option<Row>) {
        if let Some(row) = row {
            self._stored = row;
        }
    }

    /// Reads the record again, dropping any unsaved changes. It gives [`Error::NotFound`](crate::Error::NotFound) if it is gone.
    pub async fn reload(&mut self) -> Result<()> {
        let table = &self._table;
        *self = table.traced("reload", Self::load(table, &self._id)).await?;
        Ok(())
    }

    /// Deletes the record, and says whether it was still there.
    ///
    /// It gives [`Error::Conflict`](crate::Error::Conflict) if the stored record changed after this one was loaded.
    /// [`Table::delete`](crate::Table::delete) deletes whatever has the id.
    pub async fn delete(self) -> Result<bool> {
        let delete = self._table.submit(self.deletion());
        found(self._table.traced("delete", delete).await)
    }

    /// The op that deletes it, if it has not changed.
    pub(super) fn deletion(&self) -> Op {
        Op::delete(
            M::__schema(),
            &to_key(&self._id),
            Some(self._stored.version()),
        )
    }

    /// The op that deletes it, if the fields at these positions have not changed.
    pub(super) fn deletion_while(&self, fields: &[usize]) -> Op {
        Op::delete_while(M::__schema(), &to_key(&self._id), &self._stored, fields)
    }

    pub(super) fn table(&self) -> &Arc<Shared> {
        &self._table
    }

    /// The index entries of the record as it was last loaded or saved.
    pub fn tags(&self) -> Vec<Tag> {
        let schema = M::__schema();
        let reencoded = (schema.reencode)(&to_key(&self._id), &self._stored);
        let row = reencoded
            .as_ref()
            .map_or(&self._stored, |record| &record.row);
        let mut tags = Vec::new();
        for (at, spec) in schema.fields.iter().enumerate() {
            let (field, Some(shape)) = (spec.name, spec.shape) else {
                continue;
            };
            let values = match (row.get(at), shape.collection) {
                (text, _) if spec.has_words() => {
                    let words = words_of(&String::from_utf8_lossy(text.unwrap_or_default()));
                    std::collections::BTreeSet::from_iter(words)
                        .into_iter()
                        .map(Some)
                        .collect()
                }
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
