//! Waiting for room on a connection, and then for a reply.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use redis::RedisResult;
use tokio::runtime::Handle;
use tokio::sync::oneshot::Receiver;
use tokio::time::timeout;

use super::deadline::Deadline;
use super::window::Position;
use super::{Link, unavailable};
use crate::Result;

/// The time-out is counted in so many waits. A runtime that was blocked for long has used up only
/// one of them, and so reads the replies that came meanwhile before it takes any for lost.
const TICKS: u32 = 10;

/// A reply that takes so many ticks shows that too much is in flight.
const SLOW: u32 = 2;

/// Something that has been sent and not answered. Dropping it means that nobody waits for the reply any more.
struct Sent<'a> {
    link: &'a Arc<Link>,
    deadline: Option<Deadline>,
}

impl Drop for Sent<'_> {
    fn drop(&mut self) {
        if let Some(deadline) = self.deadline {
            self.link.unanswered.add(self.link.id, deadline);
        }
        self.link.probe();
    }
}

impl Link {
    /// Lets in so many requests of so many bytes together, waiting for room within the time-out. It
    /// gives `None` if the connection ends meanwhile.
    pub(in crate::conn) async fn enter(
        self: &Arc<Self>,
        requests: usize,
        bytes: usize,
    ) -> Result<Option<Position>> {
        match self.window.enter(requests, bytes) {
            Ok(position) => Ok(Some(position)),
            Err(waiter) => Box::pin(self.await_room(waiter)).await,
        }
    }

    async fn await_room(
        self: &Arc<Self>,
        mut waiter: Receiver<Position>,
    ) -> Result<Option<Position>> {
        for _ in 0..TICKS {
            self.probe();
            match timeout(self.config.timeout / TICKS, &mut waiter).await {
                Ok(position) => return Ok(position.ok().filter(|_| self.is_open())),
                Err(_) if !self.is_open() => return Ok(None),
                Err(_) => {}
            }
        }
        let reason =
            "the call was not sent, since more is asked of the server than it answers in time";
        Err(unavailable(&self.address, reason))
    }

    /// Waits for the `reply` to a request that has entered at `position`, with the `deadline` of its writes.
    /// The caller pins it, so that each call's future holds it once.
    pub(in crate::conn) async fn exchange<T>(
        self: &Arc<Self>,
        position: Position,
        deadline: Option<Deadline>,
        reply: Pin<&mut impl Future<Output = RedisResult<T>>>,
    ) -> RedisResult<T> {
        let sent = Sent {
            link: self,
            deadline,
        };
        let reply = self.await_reply(position, reply).await?;
        std::mem::forget(sent);
        Ok(reply)
    }

    /// Waits for the reply to a small command of the connection's own, which need not wait for room.
    pub(in crate::conn) async fn ask<T>(
        &self,
        reply: impl Future<Output = RedisResult<T>>,
    ) -> RedisResult<T> {
        self.await_reply(self.window.end(), pin!(reply)).await
    }

    /// Waits for as long as replies keep coming, since this one is then in a queue that moves. It closes
    /// a connection that has failed, or that has been silent for the time-out.
    async fn await_reply<T>(
        &self,
        position: Position,
        mut reply: Pin<&mut impl Future<Output = RedisResult<T>>>,
    ) -> RedisResult<T> {
        let (mut replies, mut ticks, mut silent_ticks) = (self.replies.load(Relaxed), 0, 0);
        let reply = loop {
            if let Ok(reply) = timeout(self.config.timeout / TICKS, reply.as_mut()).await {
                break reply;
            }
            let before = std::mem::replace(&mut replies, self.replies.load(Relaxed));
            (ticks, silent_ticks) = (
                ticks + 1,
                if before == replies {
                    silent_ticks + 1
                } else {
                    0
                },
            );
            if silent_ticks == TICKS {
                self.silent.store(true, Relaxed);
                break Err(io::Error::from(io::ErrorKind::TimedOut).into());
            }
        };
        match &reply {
            Err(error) if error.code().is_none() => {
                self.status.close();
                self.window.turn_away();
            }
            _ => {
                self.replies.fetch_add(1, Relaxed);
                self.window.answered(position, ticks >= SLOW);
            }
        }
        reply
    }

    /// Whether the server answers a `PING`.
    pub(in crate::conn) async fn ping(&self) -> bool {
        let (ping, mut connection) = (redis::cmd("PING"), self.connection.clone());
        self.ask(connection.send_packed_command(&ping))
            .await
            .is_ok()
    }

    /// Pings in the background, and again for as long as requests wait for room. So a silent server is
    /// noticed, and the window moves on, even if nobody awaits the replies that are in flight.
    fn probe(self: &Arc<Self>) {
        if self.is_open() && Handle::try_current().is_ok() {
            let link = self.clone();
            let pings = async move { while link.ping().await && link.window.has_waiters() {} };
            // Pings that have only just ended will do, unless requests wait for them.
            let is_enough = |_: &()| !self.window.has_waiters();
            drop(self.probing.join(is_enough, pings));
        }
    }
}
