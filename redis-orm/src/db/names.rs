//! Noticing two types that would share their data only because their structs have the same name.

use std::any::{TypeId, type_name};
use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::RwLock;

use super::Db;
use crate::{Error, Result};

/// A keyspace, a kind of declaration, and a name.
type Name = (Arc<str>, &'static str, &'static str);

/// The first type in this process that used each default name, and that type's path.
static OWNERS: RwLock<BTreeMap<Name, (TypeId, &'static str)>> = RwLock::new(BTreeMap::new());

impl Db {
    /// Refuses `T` if another type already has `name` by default on the same servers and prefix.
    /// `attribute` is where a name is set: `model`, `cached` or `workflow`.
    ///
    /// Call it only for a type that sets no name. One that does may share it on purpose.
    pub(crate) fn check_default_name<T: 'static>(
        &self,
        attribute: &'static str,
        name: &'static str,
    ) -> Result<()> {
        let key = (self.settings().keyspace.clone(), attribute, name);
        let ours = (TypeId::of::<T>(), type_name::<T>());
        let known = OWNERS.read().get(&key).copied();
        let (owner, path) = known.unwrap_or_else(|| *OWNERS.write().entry(key).or_insert(ours));
        if owner == ours.0 {
            return Ok(());
        }
        Err(Error::Mismatch {
            name: name.to_owned(),
            reason: format!(
                "`{}` and `{path}` are both stored under this name, and would overwrite each other; \
                 give one of them `#[{attribute}(name = \"…\")]`",
                ours.1
            ),
        })
    }
}
