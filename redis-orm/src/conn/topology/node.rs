//! One server, connected to again whenever its connection has ended.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use redis::ConnectionInfo;

use crate::conn::config::Config;
use crate::conn::link::{Link, Observer, Status, Unanswered, unavailable};
use crate::conn::task::SharedAttempt;
use crate::{Error, Result};

/// How to find a server.
#[derive(Clone)]
pub(in crate::conn) enum Location {
    At(ConnectionInfo),
    #[cfg(feature = "sentinel")]
    Sentinels(super::sentinel::Sentinels),
}

/// What every node of one set of connections is made with.
#[derive(Clone)]
pub(in crate::conn) struct Dialer {
    pub(in crate::conn) config: Arc<Config>,
    pub(in crate::conn) observer: Option<Arc<dyn Observer>>,
    /// By location. They outlast the nodes, which a cluster drops and makes again as its slot map changes.
    unanswered: Arc<Mutex<HashMap<String, Arc<Unanswered>>>>,
}

impl Dialer {
    pub(in crate::conn) fn new(config: Arc<Config>, observer: Option<Arc<dyn Observer>>) -> Self {
        Self {
            config,
            observer,
            unanswered: Arc::default(),
        }
    }

    pub(in crate::conn) fn node(&self, location: Location) -> Arc<Node> {
        let mut all = self.unanswered.lock();
        all.retain(|_, writes| Arc::strong_count(writes) > 1 || !writes.have_all_passed());
        Arc::new(Node {
            unanswered: all.entry(location.to_string()).or_default().clone(),
            location,
            dialer: self.clone(),
            link: ArcSwapOption::empty(),
            dial: SharedAttempt::default(),
            failure: Mutex::new(None),
        })
    }
}

pub(in crate::conn) struct Node {
    pub(in crate::conn) location: Location,
    dialer: Dialer,
    link: ArcSwapOption<Link>,
    dial: SharedAttempt<Result<Arc<Link>>>,
    /// Why the last attempt to connect failed, if it did.
    failure: Mutex<Option<Error>>,
    unanswered: Arc<Unanswered>,
}

impl Node {
    pub(in crate::conn) fn open_link(&self) -> Option<Arc<Link>> {
        self.link.load_full().filter(|link| link.is_open())
    }

    /// An open connection. An `impatient` caller does not wait for a server that was down a moment ago.
    pub(in crate::conn) async fn link(self: &Arc<Self>, impatient: bool) -> Result<Arc<Link>> {
        if let Some(link) = self.open_link() {
            return Ok(link);
        }
        let usable = |last: &Result<Arc<Link>>| last.as_ref().map_or(true, |link| link.is_open());
        let dial = self.dial.join(usable, Box::pin(self.clone().connect()));
        match self.recent_failure().filter(|_| impatient) {
            Some(error) => Err(error),
            None => dial.await,
        }
    }

    /// Why the server is thought to be down, until a new connection shows that it is not.
    fn recent_failure(&self) -> Option<Error> {
        let silent = self.link.load_full().filter(|link| link.went_silent());
        let silent = silent.map(|link| unavailable(&link.address, "it has stopped answering"));
        silent.or_else(|| self.failure.lock().clone())
    }

    async fn connect(self: Arc<Self>) -> Result<Arc<Link>> {
        let Dialer {
            config, observer, ..
        } = &self.dialer;
        let (status, unanswered) = (Status::new(observer.clone()), self.unanswered.clone());
        let link = match &self.location {
            Location::At(server) => Link::open(server.clone(), config, status, unanswered).await,
            #[cfg(feature = "sentinel")]
            Location::Sentinels(sentinels) => {
                sentinels.open_primary(config, status, unanswered).await
            }
        };
        // Another runtime may have been quicker.
        if let Some(link) = self.open_link() {
            return Ok(link);
        }
        let link = link.inspect_err(|error| tracing::debug!(%error, "cannot connect"));
        self.link.store(link.clone().ok());
        *self.failure.lock() = link.clone().err();
        link
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.location.fmt(f)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::At(server) => write!(f, "{}", server.addr()),
            #[cfg(feature = "sentinel")]
            Location::Sentinels(sentinels) => write!(f, "{} by Sentinel", sentinels.service),
        }
    }
}
