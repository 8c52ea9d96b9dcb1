//! One primary or many, behind the same few questions.

#[cfg(feature = "cluster")]
mod cluster;
mod node;
#[cfg(feature = "sentinel")]
mod sentinel;

use std::fmt;
use std::sync::Arc;

use futures_util::future::select_ok;
use redis::ConnectionInfo;

#[cfg(feature = "cluster")]
use self::cluster::Cluster;
pub(super) use self::node::{Dialer, Location, Node};
use super::link::Link;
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
            let node = dialer.node(Location::Sentinels(sentinel::Sentinels { service, seeds }));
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
        if !info.primary {
            return Err(Error::IsReplica {
                server: info.address,
            });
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

    pub(super) fn route(&self, key: &[u8]) -> Arc<Node> {
        match (self, key) {
            (Self::One(node), _) => node.clone(),
            #[cfg(feature = "cluster")]
            (Self::Cluster(cluster), key) => cluster.route(key),
        }
    }

    /// The hash slot of `key` on a cluster. Elsewhere a script may touch any keys, so all are in slot 0.
    pub(super) fn slot(&self, key: &[u8]) -> u16 {
        match (self, key) {
            (Self::One(_), _) => 0,
            #[cfg(feature = "cluster")]
            (Self::Cluster(_), key) => cluster::slot(key),
        }
    }

    /// A name that every `Db` on these servers has, and no other.
    pub(super) fn identity(&self) -> String {
        let run_id = match self {
            Self::One(node) => node.open_link().and_then(|link| link.run_id.clone()),
            #[cfg(feature = "cluster")]
            Self::Cluster(_) => None,
        };
        run_id.unwrap_or_else(|| self.to_string())
    }

    pub(super) fn primaries(&self) -> Vec<Arc<Node>> {
        match self {
            Self::One(node) => vec![node.clone()],
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => cluster.primaries(),
        }
    }

    /// The node that a `MOVED` or `ASK` on `link` names.
    pub(super) async fn redirected(&self, link: &Link, redirect: &str) -> Option<Arc<Node>> {
        match (self, link, redirect) {
            (Self::One(_), ..) => None,
            #[cfg(feature = "cluster")]
            (Self::Cluster(cluster), link, redirect) => cluster.redirected(link, redirect).await,
        }
    }

    /// Finds out again who holds what.
    pub(super) async fn refresh(&self) -> Result<()> {
        match self {
            Self::One(_) => Ok(()),
            #[cfg(feature = "cluster")]
            Self::Cluster(cluster) => cluster.refresh().await,
        }
    }

    /// Does so in the background.
    pub(super) fn refresh_soon(&self) {
        #[cfg(feature = "cluster")]
        if let Self::Cluster(cluster) = self {
            drop(cluster.refresh());
        }
    }
}

impl fmt::Display for Topology {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let primaries = Vec::from_iter(self.primaries().iter().map(ToString::to_string));
        f.write_str(&primaries.join(", "))
    }
}
