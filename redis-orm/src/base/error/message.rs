//! The parts of messages that depend on a field's value.

use std::fmt;

/// The rest of a sentence about a server that has this `maxmemory-policy`.
pub(super) fn eviction_advice(policy: &str) -> String {
    let fix = match policy {
        "" => {
            return "does not say whether it evicts keys, and so may evict this data; look up its \
                    `maxmemory-policy`, and give that to `Db::builder(..).assume_eviction_policy(..)`"
                .to_owned();
        }
        _ if policy.starts_with("volatile-") => {
            ", or accept that records with a lifetime may go early with `Db::builder(..).allow_eviction()`"
        }
        _ => " or to a `volatile-*` policy",
    };
    format!("has `maxmemory-policy {policy}` and may evict this data; set it to `noeviction`{fix}")
}

/// Names a field, if it is known.
pub(super) struct InField<'a>(pub(super) &'a Option<String>);

impl fmt::Display for InField<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|field| write!(f, ", field `{field}`,"))
    }
}
