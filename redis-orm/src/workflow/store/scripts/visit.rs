//! Finding the nested scopes whose turn it is.

use crate::Result;
use crate::conn::{Script, script};
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::lane::{ListedLane, Listing};

script! {
    static VISIT = linked(Script::tidies("workflow/store/scripts/visit.lua"));
}

/// How many scopes one call takes from each lane.
const SCOPES_PER_LANE: usize = 4;

pub(crate) struct Visited {
    /// The lanes of the scope that was asked.
    pub(crate) lanes: Vec<ListedLane>,
    /// The path and the lanes of each scope whose turn it is.
    pub(crate) scopes: Vec<(String, Vec<ListedLane>)>,
}

impl Store {
    /// Takes the first scopes of these lanes of scopes, and moves them to the back.
    pub(crate) async fn visit(
        &self,
        partition: u8,
        lanes: &[impl AsRef<str>],
        skip_delays: bool,
    ) -> Result<Visited> {
        let lanes: Vec<_> = lanes.iter().map(AsRef::as_ref).collect();
        let call = self
            .on_partition(&VISIT, partition)
            .arg((SCOPES_PER_LANE, lanes, skip_delays));
        let (lanes, scopes): (Listing, Vec<(String, Listing)>) = self.run(call).await?;
        let scope = |(path, lanes)| (path, ListedLane::all(lanes));
        Ok(Visited {
            lanes: ListedLane::all(lanes),
            scopes: scopes.into_iter().map(scope).collect(),
        })
    }
}
