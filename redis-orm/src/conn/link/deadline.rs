//! Keeping a write from landing after a later one that went on another connection.
//!
//! One connection delivers its commands in order. But one that we have given up on may go on delivering
//! what it was sent, out of a socket's or a proxy's buffers. So each write carries a deadline by the
//! server's clock, after which its script refuses to run. When a write gets no reply, writes on other
//! connections to that server are held until its deadline has passed.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// How long a write has to reach the server, and so how long a cut connection holds up later writes.
/// On a link that proves slower, writes get the whole time-out.
const USUAL_ALLOWANCE: Duration = Duration::from_secs(1);

/// How far the two clocks may drift apart between readings.
const DRIFT: Duration = Duration::from_millis(50);

/// A server's clock, as of a reply that gave its time. The reply took time to arrive, so this is
/// never ahead of the server, and a deadline has passed there when it has passed here.
#[derive(Debug, Clone, Copy)]
pub(super) struct ServerClock {
    server_millis: u64,
    received: Instant,
    allowance: Duration,
}

/// The time after which a write can no longer be applied.
#[derive(Debug, Clone, Copy)]
pub(in crate::conn) struct Deadline {
    /// By the server's clock, since the epoch.
    pub(in crate::conn) server_millis: u64,
    /// By this process's clock, at the latest.
    passes: Instant,
}

impl ServerClock {
    pub(super) fn new(server_millis: u64) -> Self {
        Self {
            server_millis,
            received: Instant::now(),
            allowance: USUAL_ALLOWANCE,
        }
    }

    /// The clock of a server that a write did not reach in the usual time.
    pub(super) fn behind_slow_link(server_millis: u64) -> Self {
        Self {
            allowance: Duration::MAX,
            ..Self::new(server_millis)
        }
    }

    pub(super) fn deadline(self, timeout: Duration) -> Deadline {
        let since_reading = self.received.elapsed() + self.allowance.min(timeout);
        Deadline {
            server_millis: self.server_millis + since_reading.as_millis() as u64,
            passes: self.received + since_reading + DRIFT,
        }
    }
}

/// For each connection to one server, by its id, the last deadline among its writes that got no reply.
#[derive(Default)]
pub(in crate::conn) struct Unanswered(Mutex<Vec<(u64, Instant)>>);

impl Unanswered {
    pub(super) fn add(&self, link: u64, deadline: Deadline) {
        let mut links = self.0.lock();
        match links.iter_mut().find(|(known, _)| *known == link) {
            Some((_, passes)) => *passes = deadline.passes.max(*passes),
            None => links.push((link, deadline.passes)),
        }
    }

    pub(in crate::conn) fn have_all_passed(&self) -> bool {
        self.0
            .lock()
            .iter()
            .all(|(_, passes)| *passes <= Instant::now())
    }

    /// Until when a write on `link` must be held, if a write on another connection may still land.
    pub(super) fn hold(&self, link: u64) -> Option<Instant> {
        let mut links = self.0.lock();
        links.retain(|(_, passes)| *passes > Instant::now());
        let others = links.iter().filter(|(known, _)| *known != link);
        others.map(|(_, passes)| *passes).max()
    }
}
