//! What a cache keeps in Redis, and each command and script that touches it. It deals in keys and bytes.
//!
//! Only the holder of an entry's *lease* stores a value, and whatever may change the origin's row
//! removes the lease. *Intents*, which writers leave, keep readers from taking a new one.
//!
//! So a script that arrives late can at worst drop an entry, and none of them needs a deadline.

pub(super) mod acquire;
pub(super) mod address;
pub(super) mod conditions;
pub(super) mod entry_call;
pub(super) mod format;
pub(super) mod intend;
pub(super) mod next_id;
pub(super) mod pin;
pub(super) mod publish;
pub(super) mod read;
pub(super) mod release;
pub(super) mod renew;
pub(super) mod retire;
pub(super) mod sizes;
pub(super) mod stage;
