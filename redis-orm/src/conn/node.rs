//! One server, connected to again whenever its connection has ended.

use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use redis::ConnectionInfo;

use super::deadline::Unanswered;
use super::link::{Fuse, Link};
use super::shared_attempt::SharedAttempt;
use super::{Config, Observer};
use crate::{Error, Result};

/// How to find a server.
#[derive(Clone)]
pub(super) enum Location {
    At(ConnectionInfo),
    #[cfg(feature = "sentinel")]
    Sentinels(super::sentinel::Sentinels),
}

/// What every node of one set of connections is made with.
#[derive(Clone)]
pub(super) struct Dialer {
    pub(super) config: Arc<Config>,
    pub(super) observer: Option<Arc<dyn Observer>>,
}

impl Dialer {
    pub(super) fn node(&self, location: Location) -> Arc<Node> {
        Arc::new(Node {
            location,
            dialer: self.clone(),
            link: ArcSwapOption::empty(),
            dial: SharedAttempt::new(),
            probe: SharedAttempt::new(),
            failure: Mutex::new(None),
            unanswered: Unanswered::default(),
        })
    }
}

pub(super) struct Node {
    pub(super) location: Location,
    dialer: Dialer,
    link: ArcSwapOption<Link>,
    dial: SharedAttempt<Result<Arc<Link>>>,
    pub(super) probe: SharedAttempt<()>,
    /// Why the server is thought to be down, until a new connection shows that it is not.
    failure: Mutex<Option<Error>>,
    pub(super) unanswered: Unanswered,
}

impl Node {
    pub(super) fn open_link(&self) -> Option<Arc<Link>> {
        self.link.load_full().filter(|link| link.is_open())
    }

    /// An open connection. An `impatient` caller does not wait for a server that was down a moment ago.
    pub(super) async fn link(self: &Arc<Self>, impatient: bool) -> Result<Arc<Link>> {
        if let Some(link) = self.open_link() {
            return Ok(link);
        }
        let usable = |last: &Result<Arc<Link>>| last.as_ref().map_or(true, |link| link.is_open());
        let dial = self.dial.join(usable, Box::pin(self.clone().connect()));
        let failure = self.failure.lock().clone().filter(|_| impatient);
        match failure {
            Some(error) => Err(error),
            None => dial.await,
        }
    }

    /// Gives up on a connection that has gone silent.
    pub(super) fn abandon(&self, link: &Link, error: Error) {
        if link.is_open() {
            *self.failure.lock() = Some(error);
            link.fuse.blow();
        }
    }

    async fn connect(self: Arc<Self>) -> Result<Arc<Link>> {
        let Dialer { config, observer } = &self.dialer;
        let fuse = Fuse::new(observer.clone());
        let link = match &self.location {
            Location::At(server) => Link::open(server.clone(), config, fuse).await,
            #[cfg(feature = "sentinel")]
            Location::Sentinels(sentinels) => sentinels.open_primary(config, fuse).await,
        };
        // Another runtime may have been quicker.
        if let Some(link) = self.open_link() {
            return Ok(link);
        }
        let link = link
            .map(Arc::new)
            .inspect_err(|error| tracing::debug!(%error, "cannot connect"));
        self.link.store(link.clone().ok());
        *self.failure.lock() = link.clone().err();
        link
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Location::At(server) => write!(f, "{}", server.addr()),
            #[cfg(feature = "sentinel")]
            Location::Sentinels(sentinels) => write!(f, "{} by Sentinel", sentinels.service),
        }
    }
}
