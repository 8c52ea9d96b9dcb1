//! The one error type.

mod cause;
mod message;
mod methods;

pub use self::cause::Cause;
pub(crate) use self::cause::{BoxError, panic_message};
use self::message::{InField, eviction_advice};

/// The result of a call to this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. Unless a variant says otherwise, the call changed nothing.
///
/// The message includes the cause, which a variant keeps in its field `source`. So that a report does not
/// repeat it, [`source()`](std::error::Error::source) gives it only for [`Origin`](Self::Origin).
// `thiserror` does not take a field that is spelled `r#source` for the error's source.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// `create` met a record with the same id.
    #[error("{model} {id:?} already exists; use `upsert` or `replace` to overwrite it")]
    #[non_exhaustive]
    Exists {
        /// The table's name.
        model: String,
        /// The record's id.
        id: String,
    },

    /// The record, run, table, cache or workflow is not there.
    #[error("{model} {id:?} was not found")]
    #[non_exhaustive]
    NotFound {
        /// The table's name, or the kind of thing that was looked for, such as `run`.
        model: String,
        /// Its id or name.
        id: String,
    },

    /// Another record holds the value of a unique field.
    #[error("{model} {id:?}: its `{field}` must be unique, and {model} {holder:?} has the same")]
    #[non_exhaustive]
    Unique {
        /// The table's name.
        model: String,
        /// The id of the record that was refused.
        id: String,
        /// The field, or the fields of a composite constraint.
        field: String,
        /// The id of the record that holds the value.
        holder: String,
    },

    /// A field with `on_delete` refers to a record that is missing, is being deleted or has a lifetime.
    #[error(
        "{model} {id:?}: its `{field}` refers to {target_model} {target:?}, which is missing, is being deleted or has a lifetime"
    )]
    #[non_exhaustive]
    Dangling {
        /// The table's name.
        model: String,
        /// The id of the record that refers.
        id: String,
        /// The field.
        field: String,
        /// The name of the table that it refers to.
        target_model: String,
        /// The id that it refers to.
        target: String,
    },

    /// A record cannot be deleted or given a lifetime, because of one that refers to it or to what would go with it.
    #[error(
        "{model} {id:?} is still needed by {referrer_model} {referrer:?}; delete or change that record first"
    )]
    #[non_exhaustive]
    Referenced {
        /// The table's name.
        model: String,
        /// The record's id.
        id: String,
        /// The name of the referrer's table.
        referrer_model: String,
        /// The referrer's id.
        referrer: String,
    },

    /// The record changed after it was loaded.
    #[error("{model} {id:?} changed after it was loaded; reload it, or use `modify`")]
    #[non_exhaustive]
    Conflict {
        /// The table's name.
        model: String,
        /// The record's id.
        id: String,
    },

    /// A value broke a rule, such as the model's own validation.
    #[error("{model} {id:?}{} is invalid: {source}", InField(.field))]
    #[non_exhaustive]
    Invalid {
        /// The name of the table, cache or workflow.
        model: String,
        /// The id of the record, entry or run.
        id: String,
        /// The field at fault, where it is known.
        field: Option<String>,
        /// The rule's own error.
        r#source: Cause,
    },

    /// The sum does not fit the field's type.
    #[error("{model} {id:?}, field `{field}`: the sum does not fit the field's type")]
    #[non_exhaustive]
    Overflow {
        /// The table's name.
        model: String,
        /// The record's id.
        id: String,
        /// The field that was added to.
        field: String,
    },

    /// A value cannot be written in its stored form.
    #[error("{model} {id:?}{} cannot be stored: {source}", InField(.field))]
    #[non_exhaustive]
    Encode {
        /// The name of the table, cache or workflow.
        model: String,
        /// The id of the record, entry or run.
        id: String,
        /// The field or job at fault, where it is known.
        field: Option<String>,
        /// What the encoder said.
        r#source: Cause,
    },

    /// Stored data does not fit the type that reads it.
    #[error("{model} {id:?}{} cannot be read: {source}", InField(.field))]
    #[non_exhaustive]
    Decode {
        /// The name of the table or workflow.
        model: String,
        /// The id of the record or run.
        id: String,
        /// The field or job at fault, where it is known.
        field: Option<String>,
        /// What the decoder said.
        r#source: Cause,
    },

    /// Text is not an id, a key or a cursor of the kind that was asked for.
    #[error("{text:?} is not a valid {expected}")]
    #[non_exhaustive]
    Parse {
        /// What the text should have been.
        expected: String,
        /// The text.
        text: String,
    },

    /// The index was added to a table that had records, and is not built yet.
    #[error("{model}: the index on `{field}` is not built yet; run `migrate`")]
    #[non_exhaustive]
    IndexNotReady {
        /// The table's name.
        model: String,
        /// The field, or the fields of a composite constraint.
        field: String,
    },

    /// A unique constraint cannot be built, because records already share its values.
    #[error(
        "{model}: `{field}` cannot be made unique, since records such as {:?} share a value; \
         change or delete them, and run `migrate` again",
        .groups.iter().take(1).flatten().take(5).collect::<Vec<_>>()
    )]
    #[non_exhaustive]
    Duplicates {
        /// The table's name.
        model: String,
        /// The field, or the fields of a composite constraint.
        field: String,
        /// For each shared value, up to a thousand, the ids of its records.
        groups: Vec<Vec<String>>,
    },

    /// This program's declaration disagrees with what is stored.
    #[error("{name}: {reason}")]
    #[non_exhaustive]
    Mismatch {
        /// The name of the table or workflow.
        name: String,
        /// The disagreement, and what to do about it.
        reason: String,
    },

    /// The data was stored in a format that this release does not know.
    #[error(
        "{name} is stored in format {found:?}, which this release cannot read; upgrade redis-orm"
    )]
    #[non_exhaustive]
    Format {
        /// What was being read.
        name: String,
        /// The version that it carries.
        found: String,
    },

    /// The call does not apply to the thing in its present state or place.
    #[error("{reason}")]
    #[non_exhaustive]
    Refused {
        /// Why, and what to do.
        reason: String,
    },

    /// A cache's origin returned an error or panicked. Nothing of the call is cached.
    #[error("the origin of {cache} failed for {key:?}: {source}")]
    #[non_exhaustive]
    Origin {
        /// The cache's name.
        cache: String,
        /// The key, or the first of several.
        key: String,
        /// The origin's own error.
        source: Cause,
    },

    /// The origin committed the write, but Redis did not confirm that the cache knows of it.
    /// Do not repeat the write.
    #[error("the origin of {cache} committed {key:?}, but the cache did not confirm it: {source}")]
    #[non_exhaustive]
    Unconfirmed {
        /// The cache's name.
        cache: String,
        /// The key, or the first of several.
        key: String,
        /// What went wrong with Redis.
        r#source: Cause,
    },

    /// `start_many` started some of its runs and then met an error. If that is `Indeterminate`,
    /// some of the others may have started too.
    #[error("only {} of {} runs were started: {source}", .runs.iter().flatten().count(), .runs.len())]
    #[non_exhaustive]
    PartlyStarted {
        /// For each input in order, the id of its run if it is known to have started.
        runs: Vec<Option<String>>,
        /// What went wrong with Redis.
        r#source: Cause,
    },

    /// Something is past one of the library's limits.
    #[error("{what} is too large: {size}, and the limit is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// What was measured.
        what: String,
        /// Its size, in bytes or items.
        size: usize,
        /// The largest size that is accepted.
        limit: usize,
    },

    /// Redis could not be reached, or was not ready. The call was not applied, so it is safe to repeat.
    #[error("Redis at {server} is unavailable: {source}")]
    #[non_exhaustive]
    Unavailable {
        /// The server's address.
        server: String,
        /// What the connection reported.
        r#source: Cause,
    },

    /// A write was sent and its reply was lost, or too few replicas confirmed it. It may have been
    /// applied, or may still be, but not after a later write through the same `Db`.
    #[error("Redis at {server} did not confirm a write, which may have been applied: {source}")]
    #[non_exhaustive]
    Indeterminate {
        /// The server's address.
        server: String,
        /// What the connection reported.
        r#source: Cause,
    },

    /// The server is at its `maxmemory`. Reads and deletes still work.
    #[error("Redis at {server} is full and refused the write; delete data or raise `maxmemory`")]
    #[non_exhaustive]
    Full {
        /// The server's address.
        server: String,
    },

    /// The server's eviction policy could drop data that must not be lost.
    #[error(
        "Redis at {server} {}",
        eviction_advice(.policy)
    )]
    #[non_exhaustive]
    Evictable {
        /// The server's address.
        server: String,
        /// Its `maxmemory-policy`, which is empty if it reports none.
        policy: String,
    },

    /// The server answered with an error, or with a reply that makes no sense here.
    #[error("unexpected answer from Redis: {source}")]
    #[non_exhaustive]
    Server {
        /// The answer.
        r#source: Cause,
    },

    /// The server is older than this library supports.
    #[error("Redis at {server} is {found}; redis-orm needs Redis 7.0 or later, or Valkey")]
    #[non_exhaustive]
    TooOld {
        /// The server's address.
        server: String,
        /// Its version, or what it lacks.
        found: String,
    },

    /// The URL is a Sentinel's, and no service was named.
    #[error(
        "{server} is a Sentinel; turn on the `sentinel` feature and name the service with \
         `Db::builder(..).sentinel(name)`"
    )]
    #[non_exhaustive]
    IsSentinel {
        /// The Sentinel's address.
        server: String,
    },

    /// The URL is a replica's.
    #[error("Redis at {server} is a replica, which takes no writes; give the URL of its primary")]
    #[non_exhaustive]
    IsReplica {
        /// The replica's address.
        server: String,
    },

    /// The server cannot run this library's Lua scripts, or the user may not.
    #[error(
        "Redis at {server} cannot run the scripts of redis-orm: {reason}; they need `EVAL` and \
         `EVALSHA` with `#!lua` flags, and access to every key under the prefix"
    )]
    #[non_exhaustive]
    Unsupported {
        /// The server's address.
        server: String,
        /// What it answered.
        reason: String,
    },

    /// A setting is wrong: the URL, the password, or an option.
    #[error("{reason}")]
    #[non_exhaustive]
    Config {
        /// What is wrong, and what to do.
        reason: String,
    },
}
