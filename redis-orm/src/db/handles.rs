//! The state that all handles of one table or cache share, so that making a handle costs nothing.

use std::any::{Any, TypeId};
use std::convert::Infallible;
use std::sync::Arc;

use foldhash::fast::RandomState;
use quick_cache::sync::Cache;
use quick_cache::{Equivalent, Lifecycle, UnitWeighter};

use super::Db;
use crate::base::key::Namespace;

/// About how many states are kept once their last handle has gone.
const KEPT: usize = 4096;

/// A scope, the user's type with the type of its state, and a name unless that is empty.
type Key = (Namespace, TypeId, Option<String>);
type State = Arc<dyn Any + Send + Sync>;

/// A [`Key`] that is made without copying anything. It hashes as that does.
#[derive(Hash)]
struct Borrowed<'a>(&'a Namespace, TypeId, Option<&'a str>);

impl Equivalent<Key> for Borrowed<'_> {
    fn equivalent(&self, (namespace, kind, name): &Key) -> bool {
        (self.0, self.1, self.2) == (namespace, *kind, name.as_deref())
    }
}

pub(super) struct Handles(Cache<Key, State, UnitWeighter, RandomState, KeepInUse>);

impl Default for Handles {
    fn default() -> Self {
        let hasher = RandomState::default();
        Self(Cache::with(
            KEPT,
            KEPT as u64,
            UnitWeighter,
            hasher,
            KeepInUse,
        ))
    }
}

#[derive(Clone)]
struct KeepInUse;

impl Lifecycle<Key, State> for KeepInUse {
    type RequestState = ();

    fn is_pinned(&self, _: &Key, state: &State) -> bool {
        Arc::strong_count(state) > 1
    }
}

impl Db {
    /// The state of the user's type `T` in this scope, which `make` makes if there is none. `name` tells
    /// apart handles of one type, and may be empty.
    ///
    /// A state is shared for as long as any handle has it, and after that until more recent ones push
    /// it out. It must not hold a `Db`, which would then never be dropped; a `Redis` is fine.
    pub(crate) fn handle_state<T: 'static, S: Send + Sync + 'static>(
        &self,
        name: &str,
        make: impl FnOnce() -> S,
    ) -> Arc<S> {
        let (states, kind) = (&self.shared.handles.0, TypeId::of::<(T, S)>());
        let name = Some(name).filter(|name| !name.is_empty());
        let state = states.get(&Borrowed(&self.namespace, kind, name));
        let state = state.unwrap_or_else(|| {
            let key = (self.namespace.clone(), kind, name.map(str::to_owned));
            let make = || Ok::<State, Infallible>(Arc::new(make()));
            let Ok(state) = states.get_or_insert_with(&key, make);
            state
        });
        state
            .downcast()
            .expect("each state has the type that it is filed under")
    }
}

#[cfg(all(test, feature = "temporary", unix))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn passing_scopes_leave_a_bounded_number_of_states_and_none_in_use_is_lost() {
        let db = Db::temporary().await.unwrap();
        let state_in = |scope: usize| db.scope(scope).handle_state::<(), _>("", || scope);
        let held = state_in(0);
        let passed: Vec<_> = (1..10 * KEPT)
            .map(|scope| Arc::downgrade(&state_in(scope)))
            .collect();
        assert!(
            passed
                .iter()
                .filter(|state| state.strong_count() > 0)
                .count()
                <= KEPT
        );
        assert!(Arc::ptr_eq(&held, &state_in(0)));
    }
}
