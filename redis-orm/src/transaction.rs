//! Starting runs in a transaction, which is where tables and workflows meet.

use std::time::SystemTime;

use crate::workflow::{Posting, deliver};
use crate::{RunId, Start, Transaction, Workflow};

impl Transaction<'_> {
    /// Starts a run if and only if the transaction commits, and gives the id that it will have.
    ///
    /// Once `commit` has returned `Ok` on healthy servers, the run can be read. If the caller dies midway,
    /// a worker finds the run within ten seconds. A transaction starts up to 100 runs.
    pub fn start<W: Workflow>(&mut self, inputs: W) -> RunId {
        self.post_start(self.db().start(inputs))
    }

    /// Does as [`start`](Self::start) does, for a run whose first jobs wait until `time`.
    pub fn start_at<W: Workflow>(&mut self, time: impl Into<SystemTime>, inputs: W) -> RunId {
        self.post_start(self.db().start_at(time, inputs))
    }

    /// Does as [`start`](Self::start) does, for a start with options, such as `db.start(inputs).priority(3)`.
    ///
    /// It gives no id for `start_once` or `debounce`, since their key may have a run already.
    pub fn start_with<W>(&mut self, start: Start<W>) -> Option<RunId> {
        let has_key = start.has_key();
        let id = self.post_start(start);
        (!has_key).then_some(id)
    }

    fn post_start<W>(&mut self, start: Start<W>) -> RunId {
        let posting = Posting::new();
        self.post(|db, earlier| posting.letter(db, start, earlier), deliver);
        posting.id
    }
}
