//! What scripts say about a record's referrers: why it cannot go, and which tables have lost some.

use crate::Error;
use crate::base::key::unescape_text;
use crate::base::lua::codes;
use crate::model::store::directory;
use crate::model::store::engine::Engine;
use crate::model::store::shards::Shards;

codes! {
    /// Why a record cannot go. A script gives it with the escaped name of a table and an id, where it has them.
    pub(crate) enum Obstacle {
        Referenced as REFERENCED = "referenced",
        Unbuilt as UNBUILT_RELATION = "unbuilt",
        ManyReferrers as MANY_REFERRERS = "many",
        /// The record is no longer as a conditional delete expects it.
        Changed as CHANGED = "changed",
    }
}

impl Obstacle {
    pub(super) fn error(self, shards: &Shards, id: &str, table: &str, referrer: &str) -> Error {
        let (model, table) = (shards.name.clone(), unescape_text(table));
        match self {
            Self::Referenced => Error::Referenced {
                model,
                id: id.to_owned(),
                referrer_model: table,
                referrer: referrer.to_owned(),
            },
            Self::Changed => Error::Conflict {
                model,
                id: id.to_owned(),
            },
            Self::Unbuilt => Error::IndexNotReady {
                model: table,
                field: format!("its reference to {model}"),
            },
            Self::ManyReferrers => Error::Refused {
                reason: format!(
                    "{model} {id:?} has more referrers than one step can remove, as a transaction, a `replace` or a \
                     cycle of references must; delete it by itself, after breaking any such cycle"
                ),
            },
        }
    }
}

/// Does what follows a write, for a table beside the engine's own from which a script has removed referrers.
pub(super) async fn note_removals(engine: &Engine, escaped_name: &str, listing: &str) {
    engine.copies.tracking.forget_all();
    let table = engine.shards.beside(&unescape_text(escaped_name));
    table.note_write(0);
    if !listing.is_empty() {
        directory::follow(&table, listing).await;
    }
}
