//! One primary or many, behind the same few questions.

use std::fmt;
use std::sync::Arc;

use futures_util::future::select_ok;
use redis::ConnectionInfo;

#[cfg(feature = "cluster")]
use super::cluster::Cluster;
use super::node::{Dialer, Location, Node};
use crate::{Error, Result};

pub(super) enum Topology {
    /// At a fixed address, or wherever the Sentinels say.
    One(Arc<Node>),
    #[cfg(feature = "cluster")]
    Cluster(Arc<Cluster>),
}

impl Topology {
    /// Connects to the first seed that answers, and finds out what it is part of.
    pub(super) async fn discover(seeds: Vec<ConnectionInfo>, dialer: &Dialer) -> Result<Self> {
        #[cfg(feature = "sentinel")]
        if let Some(service) = dialer.config.service.clone() {
            let node = dialer.node(Location::Sentinels(super::sentinel::Sentinels {
                service,
                seeds,
            }));
            node.link(false).await?;
            return Ok(Self::One(node));
        }
        let attempts = seeds.iter().map(|seed| {
            let node = dialer.node(Location::At(seed.clone()));
            Box::pin(async move { node.link(false).await.map(|link| (link.known_info(), node)) })
        });
        let ((info, node), _) = select_ok(attempts).await?;
        if info.cluster {
            #[cfg(feature = "cluster")]
            return Cluster::discover(seeds, dialer.clone())
                .await
                .map(Self::Cluster);
            #[cfg(not(feature = "cluster"))]
            return Err(Error::config(format!(
                "{} is part of a Redis Cluster; turn on the `cluster` feature of redis-orm",
                info.address
            )));
        }
        if seeds.len() > 1 {
            return Err(Error::config(format!(
                "seeds are for a cluster or Sentinels, and {} is neither",
                info.address
            )));
        }
        Ok(Self::One(node))
    }

    /// The same servers over connections of their own.
    pub(super) fn branch(&self, dialer: &Dialer) -> Self {
        match self {
            Self::One(node) => Self::One(dialer.node(node.location.clone())),
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => Self::Cluster(cluster.branch(dialer.clone())),
        }
    }

    pub(super) fn route(&self, request: &super::Request) -> Arc<Node> {
        match (self, request) {
            (Self::One(node), _) => node.clone(),
            #[cfg(feature = "cluster")]
            (Self::Cluster(cluster), request) => cluster.route(request.key()),
        }
    }

    /// The hash slot of `key` on a cluster. Elsewhere a script may touch any keys, so all are in slot 0.
    pub(super) fn slot(&self, key: &[u8]) -> u16 {
        match (self, key) {
            (Self::One(_), _) => 0,
            #[cfg(feature = "cluster")]
            (Self::Cluster(_), key) => super::cluster::slot(key),
        }
    }

    /// A name that every `Db` on these servers has, and no other.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::One(node) => match node.open_link() {
                Some(link) => link.process.to_string(),
                None => format!("{node:?}"),
            },
            #[cfg(feature = "cluster")]
            Self::Cluster(_) => format!("{self:?}"),
        }
    }

    pub(super) fn primaries(&self) -> Vec<Arc<Node>> {
        match self {
            Self::One(node) => vec![node.clone()],
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => cluster.primaries(),
        }
    }

    /// The node that a `MOVED` or `ASK` names.
    pub(super) fn redirected(&self, redirect: &str) -> Option<Arc<Node>> {
        match (self, redirect) {
            (Self::One(_), _) => None,
            #[cfg(feature = "cluster")]
            (Self::Cluster(cluster), redirect) => cluster.redirected(redirect),
        }
    }

    /// Finds out again who holds what. Unless told to `wait`, it does so in the background.
    pub(super) async fn refresh(&self, wait: bool) -> Result<()> {
        match (self, wait) {
            (Self::One(_), _) => Ok(()),
            #[cfg(feature = "cluster")]
            (Self::Cluster(cluster), wait) => {
                let refresh = cluster.refresh();
                if wait { refresh.await } else { Ok(()) }
            }
        }
    }
}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.primaries()).finish()
    }
}
