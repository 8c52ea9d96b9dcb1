//! Starting runs in a transaction, which is where tables and workflows meet.

use std::time::SystemTime;

use crate::workflow::{Posting, deliver};
use crate::{RunId, Transaction, Workflow};

impl Transaction<'_> {
    /// Starts a run if and only if the transaction commits, and gives the id that it will have.
    ///
    /// Once `commit` has returned `Ok` on healthy servers, the run can be read. If the caller dies midway,
    /// a worker finds the run within ten seconds. A transaction starts up to 100 runs.
    pub fn start<W: Workflow>(&mut self, inputs: W) -> RunId {
        self.post_start(Posting::new(None), &inputs)
    }

    /// Does as [`start`](Self::start) does, for a run whose first jobs wait until `time`.
    pub fn start_at<W: Workflow>(&mut self, time: impl Into<SystemTime>, inputs: W) -> RunId {
        self.post_start(Posting::new(Some(time.into())), &inputs)
    }

    fn post_start<W: Workflow>(&mut self, posting: Posting, inputs: &W) -> RunId {
        self.post(|db, earlier| posting.letter(db, inputs, earlier), deliver);
        posting.id
    }
}
