//! The sizes past which a call is refused, and those that keep each script short.

/// The bytes of a record's field names and values together.
pub(super) const RECORD: usize = 2 << 20;
/// The bytes of an id, as escaped in its key.
pub(super) const ID: usize = 1024;
/// The bytes of one index entry.
pub(super) const INDEXED_VALUE: usize = 8 << 10;
/// The index entries of one record.
pub(super) const ENTRIES: usize = 1000;
/// The bytes of all of one record's index entries.
pub(super) const MEMO: usize = 64 << 10;
/// The records or ids of one `create_many` or `get_many`.
pub(super) const BATCH: usize = 1_000_000;
/// The records of one transaction.
pub(super) const TRANSACTION: usize = 100;
/// The fields and index entries that one transaction writes.
pub(super) const TRANSACTION_WORK: usize = 5000;
/// The values that one filter compares with.
pub(super) const FILTER_VALUES: usize = 1000;
/// How deeply `and` and `or` alternate in one filter.
pub(super) const FILTER_DEPTH: usize = 32;
/// A hundred years in milliseconds, which leaves a deadline exact in Lua's doubles.
pub(super) const LIFETIME: u64 = crate::base::millis::LONGEST;

/// The fields and index entries that one script of a batch writes.
pub(super) const SCRIPT_WORK: usize = 2000;
/// The bytes that one script of a batch is sent.
pub(super) const SCRIPT_BYTES: usize = 512 << 10;
/// The records that one round trip reads.
pub(super) const PAGE: usize = 256;
