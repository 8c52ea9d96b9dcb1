//! What a server says about itself.

use redis::InfoDict;
use serde::Serialize;

use super::Lifetime;
use crate::{Error, Result};

/// One primary's version, memory settings and persistence, from [`Db::servers`](crate::Db::servers).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ServerInfo {
    /// Its host and port, or its socket.
    pub address: String,
    /// `redis` or `valkey`.
    pub product: String,
    /// The product's version.
    pub version: String,
    /// Whether it is part of a Redis Cluster.
    pub cluster: bool,
    /// Whether it is a primary and not a replica.
    pub primary: bool,
    /// The number of replicas that are connected to it.
    pub replicas: u32,
    /// Whether it keeps an append-only file.
    pub append_only: bool,
    /// The bytes in use.
    pub used_memory: u64,
    /// Its `maxmemory` in bytes, if it has one.
    pub max_memory: Option<u64>,
    /// Its `maxmemory-policy`.
    pub eviction_policy: String,
}

impl ServerInfo {
    /// Reads a reply to `INFO`, and refuses a server that cannot be used.
    pub(super) fn new(address: &str, info: &InfoDict) -> Result<Self> {
        let text = |name: &str| info.get::<String>(name).unwrap_or_default();
        let version = text("redis_version");
        if version
            .split('.')
            .next()
            .and_then(|major| major.parse::<u32>().ok())
            < Some(7)
        {
            return Err(too_old(address, &format!("version {version}")));
        }
        if text("redis_mode") == "sentinel" || text("server_mode") == "sentinel" {
            return Err(Error::IsSentinel {
                server: address.to_owned(),
            });
        }
        Ok(Self {
            address: address.to_owned(),
            product: info
                .get("server_name")
                .unwrap_or_else(|| "redis".to_owned()),
            version: info.get("valkey_version").unwrap_or(version),
            cluster: text("cluster_enabled") == "1",
            primary: text("role") == "master",
            replicas: info.get("connected_slaves").unwrap_or(0),
            append_only: text("aof_enabled") == "1",
            used_memory: info.get("used_memory").unwrap_or(0),
            max_memory: info.get("maxmemory").filter(|bytes| *bytes > 0),
            eviction_policy: text("maxmemory_policy"),
        })
    }

    /// Whether the server may drop a key with this lifetime to make room.
    pub(super) fn may_evict(&self, lifetime: Lifetime) -> bool {
        let policy = &self.eviction_policy;
        self.max_memory.is_some()
            && (policy.starts_with("allkeys-")
                || lifetime == Lifetime::Limited && policy.starts_with("volatile-"))
    }
}

pub(super) fn too_old(address: &str, found: &str) -> Error {
    Error::TooOld {
        server: address.to_owned(),
        found: found.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_before_seven_is_refused_by_its_version() {
        let read = |version| {
            ServerInfo::new(
                "db:6379",
                &InfoDict::new(&format!("redis_version:{version}\r\n")),
            )
        };
        assert_eq!(
            read("6.2.14").unwrap_err().to_string(),
            "Redis at db:6379 is version 6.2.14; redis-orm needs Redis 7.0 or later, or Valkey"
        );
        assert_eq!(read("10.0.1").unwrap().version, "10.0.1");
    }
}
