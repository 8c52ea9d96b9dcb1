//! The traits that `#[model]` implements, and the steps between a typed value and its encoding.

use std::time::SystemTime;

use super::encoded::Encoded;
use super::index::FieldSpec;
use super::memo::Memo;
use super::reader::{BadField, OwnTexts, Reader};
use super::row::Row;
use super::spec::{Options, Schema};
use super::writer::Writer;
use crate::base::error::{BoxError, Cause};
use crate::value::{BadValue, Identifier, parse_key, to_key};
use crate::{Error, Result};

/// A struct that is stored in a table. [`#[model]`](macro@crate::model) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model",
    label = "has no table",
    note = "put `#[model]` on the struct"
)]
pub trait Model: Sized + Send + Sync + 'static {
    /// The type of its id: that of its id field, a tuple for several, or else [`Id<Self>`](crate::Id).
    type Id: Identifier;

    #[doc(hidden)]
    fn __schema() -> &'static Schema;

    /// The value's own id, or a new one if ids are generated.
    #[doc(hidden)]
    fn __id(&self) -> Self::Id;

    #[doc(hidden)]
    fn __write(&self, out: &mut Writer);

    #[doc(hidden)]
    fn __read(row: &Reader<'_>) -> Result<Self, BadField>;

    #[doc(hidden)]
    fn __validate(&self) -> Result<(), BoxError> {
        Ok(())
    }

    #[doc(hidden)]
    fn __before_save(&mut self) {}

    /// Sets the `updated` field, and the `created` one too if the record `is_new`.
    #[doc(hidden)]
    fn __stamp(&mut self, _now: SystemTime, _is_new: bool) {}

    /// Gives those two fields the values that they have in a row.
    #[doc(hidden)]
    fn __restore_stamps(&mut self, _row: &Reader<'_>) -> Result<(), BadField> {
        Ok(())
    }
}

/// A model whose values carry their id, so that `upsert` knows which record to overwrite.
/// [`#[model]`](macro@crate::model) implements it unless the id is generated.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has a generated id, so `upsert` would always add a copy",
    label = "a plain `{Self}` does not say which record it is",
    note = "use `create` for a new record, and `modify(id, ..)` or `record.save()` to change one",
    note = "or give the struct a field `id: Id<Self>`, and fill it with `Id::generate()`"
)]
pub trait OwnId: Model {}

/// A model whose values can collide with a stored record, so that `replace` has something to remove.
/// [`#[model]`](macro@crate::model) implements it if there is an id field or a unique constraint.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has a generated id and nothing unique, so `replace` would always add a copy",
    label = "a plain `{Self}` does not say which record it replaces",
    note = "use `create` for a new record, and `modify(id, ..)` or `record.save()` to change one"
)]
pub trait Replaceable: Model {}

/// Works out the indexes of `M`.
pub fn schema_of<M: Model>(options: Options, fields: &[FieldSpec]) -> Schema {
    let reencode = |key: &str, row: &Row| {
        let id = parse_id::<M>(key)?;
        encode(&read::<M>(key, row, None)?, &id)
    };
    Schema::new(options, fields, M::Id::ENCODINGS, reencode)
}

fn encode<M: Model>(value: &M, id: &M::Id) -> Result<Encoded> {
    Writer::over(M::__schema(), id, true, |out| value.__write(out)).finish(to_key(id))
}

/// Encodes a value that passes the model's validation.
pub(crate) fn encode_valid<M: Model>(value: &M, id: &M::Id) -> Result<Encoded> {
    value.__validate().map_err(|source| Error::Invalid {
        model: M::__schema().name(),
        id: to_key(id),
        field: None,
        source: Cause::new(source),
    })?;
    encode(value, id)
}

/// Runs the hooks of a value that is to be written whole, and gives its id.
pub(crate) fn prepare_new<M: Model>(value: &mut M) -> M::Id {
    value.__before_save();
    if M::__schema().has_stamps() {
        value.__stamp(SystemTime::now(), true);
    }
    value.__id()
}

/// Runs the hooks of a value that was loaded as the `stored` row, and encodes it.
pub(crate) fn encode_changed<M: Model>(value: &mut M, id: &M::Id, stored: &Row) -> Result<Encoded> {
    let schema = M::__schema();
    value.__before_save();
    if !schema.generates_ids() && to_key(&value.__id()) != to_key(id) {
        return Err(Error::Invalid {
            model: schema.name(),
            id: to_key(id),
            field: Some(schema.indexes[0].about.fields.join(", ")),
            source: Cause::new("an id cannot be changed; create a new record, and delete this one"),
        });
    }
    if schema.has_stamps() {
        restore_stamps(value, id, stored)?;
        if !encode(value, id)?.changed_fields(schema, stored).is_empty() {
            value.__stamp(SystemTime::now(), false);
        }
    }
    encode_valid(value, id)
}

/// Gives a value the `created` and `updated` times of a row.
pub(crate) fn restore_stamps<M: Model>(value: &mut M, id: &M::Id, row: &Row) -> Result<()> {
    let restored = value.__restore_stamps(&Reader {
        row,
        own_texts: None,
    });
    restored.map_err(|BadField(field, reason)| {
        M::__schema().unreadable(&to_key(id), Some(field), reason)
    })
}

/// A copy of a value, made through its stored form since a model need not be `Clone`.
pub(crate) fn copy_of<M: Model>(value: &M, id: &M::Id) -> Result<M> {
    let record = encode(value, id)?;
    read(&record.id, &record.row, None)
}

/// A value's index entries, apart from those of composite indexes.
pub(crate) fn memo_of<M: Model>(value: &M, id: &M::Id) -> Memo {
    Writer::over(M::__schema(), id, false, |out| value.__write(out)).into_memo()
}

/// Reads an id from its text in a key.
pub(crate) fn parse_id<M: Model>(key: &str) -> Result<M::Id> {
    parse_key(key).ok_or_else(|| {
        let reason = BadValue::new("the key does not hold an id of this model's type");
        M::__schema().unreadable(key, None, reason)
    })
}

/// Decodes a value that may be saved later. In the row, each JSON field gets the text of the decoded
/// value, so that `save` can tell whether it changed: equal `HashMap`s are written in different orders.
pub(crate) fn decode<M: Model>(key: &str, row: &mut Row) -> Result<M> {
    let own_texts = OwnTexts::default();
    let value = read(key, row, Some(&own_texts))?;
    for (at, text) in own_texts.into_inner() {
        row.set_own(at, &text);
    }
    Ok(value)
}

fn read<M: Model>(key: &str, row: &Row, own_texts: Option<&OwnTexts>) -> Result<M> {
    if !row.is_hash() {
        return Err(M::__schema().not_a_hash(key));
    }
    M::__read(&Reader { row, own_texts })
        .map_err(|BadField(field, reason)| M::__schema().unreadable(key, Some(field), reason))
}
