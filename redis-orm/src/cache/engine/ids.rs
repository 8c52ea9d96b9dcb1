//! Giving out the ids of a list's elements.

use super::state::Engine;
use crate::base::error::Cause;
use crate::cache::schema::Content;
use crate::cache::store::address::Address;
use crate::cache::store::next_id::{NextId, NoId};
use crate::{Error, Result};

/// The next id of a list, or `None` if they have run out. `read_list` runs only if the counter is
/// not known to be above all of the list.
pub(crate) async fn next(
    engine: &Engine,
    list: &Address,
    read_list: impl Future<Output = Result<Content>>,
) -> Result<Option<i64>> {
    let allow_eviction = engine.db.settings().allow_eviction;
    let count = |highest| {
        NextId {
            list,
            highest,
            allow_eviction,
        }
        .send(engine.db.redis())
    };
    let mut id = count(None).await?;
    if id == Err(NoId::ListUnknown) {
        id = count(Some(read_list.await?.highest_id())).await?;
    }
    if id == Err(NoId::Corrupt) {
        return Err(Error::Decode {
            model: engine.name().to_owned(),
            id: engine.label(list),
            field: None,
            source: Cause::new(format!(
                "its counter of ids is not a whole number; set {} to the last id that was given",
                list.counter()
            )),
        });
    }
    Ok(id.ok())
}
