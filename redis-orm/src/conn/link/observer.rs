//! Hearing what a server pushes, and knowing when a connection has ended.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use redis::{Cmd, PushInfo, PushKind, RedisError};

/// Hears what servers push to a set of connections.
pub(crate) trait Observer: Send + Sync + 'static {
    /// A command for each new connection.
    fn greeting(&self) -> Option<Cmd> {
        None
    }

    /// The server does not have the greeting, or does not allow it. The connection is used all the same.
    fn greeting_refused(&self, _server: &str, _error: &RedisError) {}

    fn pushed(&self, push: PushInfo);

    /// A connection has ended, so pushes may have been lost.
    fn disconnected(&self);
}

/// Whether a connection may still be used. It tells the observer, once, when it may not.
pub(in crate::conn) struct Status {
    closed: AtomicBool,
    /// A connection that was never opened has lost nothing.
    opened: AtomicBool,
    pub(super) observer: Option<Arc<dyn Observer>>,
}

impl Status {
    pub(in crate::conn) fn new(observer: Option<Arc<dyn Observer>>) -> Arc<Self> {
        Arc::new(Self {
            closed: AtomicBool::new(false),
            opened: AtomicBool::new(false),
            observer,
        })
    }

    pub(super) fn set_opened(&self) {
        self.opened.store(true, SeqCst);
    }

    pub(in crate::conn) fn is_closed(&self) -> bool {
        self.closed.load(SeqCst)
    }

    /// Sends later requests to a new connection. Those that have been sent still get their replies.
    pub(in crate::conn) fn close(&self) {
        if !self.closed.swap(true, SeqCst)
            && self.opened.load(SeqCst)
            && let Some(observer) = &self.observer
        {
            observer.disconnected();
        }
    }
}

/// The `redis` crate's push handler, which it drops when the connection or its runtime ends.
pub(super) struct PushHandler(pub(super) Arc<Status>);

impl PushHandler {
    pub(super) fn handle(&self, push: PushInfo) {
        match &self.0.observer {
            _ if push.kind == PushKind::Disconnection => self.0.close(),
            Some(observer) => observer.pushed(push),
            None => {}
        }
    }
}

impl Drop for PushHandler {
    fn drop(&mut self) {
        self.0.close();
    }
}
