//! The sizes past which a call is refused, and those that keep each script short.

/// The bytes of a record's field names and values together.
pub(crate) const RECORD: usize = 2 << 20;
/// The bytes of an id, as escaped in its key.
pub(crate) const ID: usize = 1024;
/// The index entries of one record.
pub(crate) const ENTRIES: usize = 1000;
/// The distinct words of one record, which are not counted among its other entries.
pub(crate) const WORDS: usize = 2000;
/// The bytes of all of one record's index entries.
pub(crate) const MEMO: usize = 1 << 20;
/// The bytes of index entries past which a record makes queries read few memos at a time.
pub(crate) const WIDE_MEMO: usize = 64 << 10;
/// The shards of one table.
pub(crate) const SHARDS: usize = 1024;
/// The records or ids of one `create_many` or `get_many`.
pub(crate) const BATCH: usize = 1_000_000;
/// The records of one transaction.
pub(crate) const TRANSACTION: usize = 100;
/// The fields and index entries that one transaction writes.
pub(crate) const TRANSACTION_WORK: usize = 5000;
/// The index entries that the records of one transaction have before it.
pub(crate) const TRANSACTION_OLD_ENTRIES: usize = 8000;
/// The values that one filter compares with.
pub(crate) const FILTER_VALUES: usize = 1000;
/// How deeply `and` and `or` alternate in one filter.
pub(crate) const FILTER_DEPTH: usize = 32;
/// A hundred years in milliseconds, which leaves a deadline exact in Lua's doubles.
pub(crate) const LIFETIME: u64 = crate::base::millis::LONGEST;

/// The fields and index entries that one script of a batch writes.
pub(crate) const BATCH_WORK: usize = 2000;
/// The bytes that one script of a batch is sent.
pub(crate) const SCRIPT_BYTES: usize = 512 << 10;
/// The records that one round trip reads.
pub(crate) const PAGE: usize = 256;
