//! What a server says about itself.

use std::collections::HashMap;

use redis::{FromRedisValue, InfoDict, Value};
use serde::Serialize;

use crate::conn::request::Lifetime;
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
    /// Its `maxmemory` in bytes, if it reports one.
    pub max_memory: Option<u64>,
    /// Its `maxmemory-policy`, which is empty if it reports none and the builder names none.
    pub eviction_policy: String,
    /// What it may evict.
    pub eviction: Eviction,
}

/// Which keys a server may drop to make room.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Eviction {
    /// None: it has `noeviction`, or says that its memory has no limit.
    Nothing,
    /// Those with a TTL, under a `volatile-*` policy.
    Expiring,
    /// Any, under an `allkeys-*` policy.
    Anything,
    /// It does not say, so it is taken to drop any.
    Unknown,
}

impl Eviction {
    /// What a server with this policy evicts when it is full.
    pub(crate) fn under(policy: &str) -> Self {
        match policy.split('-').next() {
            Some("noeviction") => Self::Nothing,
            Some("volatile") => Self::Expiring,
            Some("allkeys") => Self::Anything,
            _ => Self::Unknown,
        }
    }

    pub(super) fn may_drop(self, lifetime: Lifetime) -> bool {
        match self {
            Self::Nothing => false,
            Self::Expiring => lifetime == Lifetime::Limited,
            Self::Anything | Self::Unknown => true,
        }
    }
}

impl ServerInfo {
    /// Reads the replies to `HELLO` and `INFO`, and refuses a server that cannot be used. Hosted servers
    /// leave things out of `INFO`, so `HELLO` stands in for it, and `assumed_policy` for its policy.
    pub(super) fn new(
        address: &str,
        hello: &HashMap<String, Value>,
        info: &InfoDict,
        assumed_policy: Option<&str>,
    ) -> Result<Self> {
        let greeted = |name: &str| String::from_redis_value_ref(hello.get(name)?).ok();
        let version = info
            .get("redis_version")
            .or_else(|| greeted("version"))
            .unwrap_or_default();
        if version
            .split('.')
            .next()
            .and_then(|major| major.parse::<u32>().ok())
            < Some(7)
        {
            return Err(too_old(address, &format!("version {version}")));
        }
        let mode = greeted("mode").unwrap_or_default();
        if mode == "sentinel" {
            return Err(Error::IsSentinel {
                server: address.to_owned(),
            });
        }
        let role = info.get("role").or_else(|| greeted("role"));
        let max_memory = info.get::<u64>("maxmemory");
        let policy = info
            .get("maxmemory_policy")
            .or(assumed_policy.map(str::to_owned));
        let eviction_policy = policy.unwrap_or_default();
        Ok(Self {
            address: address.to_owned(),
            product: greeted("server").unwrap_or_else(|| "redis".to_owned()),
            version: info.get("valkey_version").unwrap_or(version),
            cluster: info
                .get::<u8>("cluster_enabled")
                .map_or(mode == "cluster", |enabled| enabled == 1),
            primary: role.is_none_or(|role| role == "master"),
            replicas: info.get("connected_slaves").unwrap_or(0),
            append_only: info.get("aof_enabled") == Some(1),
            used_memory: info.get("used_memory").unwrap_or(0),
            max_memory: max_memory.filter(|bytes| *bytes > 0),
            eviction: match max_memory {
                Some(0) => Eviction::Nothing,
                _ => Eviction::under(&eviction_policy),
            },
            eviction_policy,
        })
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
                &HashMap::new(),
                &InfoDict::new(&format!("redis_version:{version}\r\n")),
                None,
            )
        };
        assert_eq!(
            read("6.2.14").unwrap_err().to_string(),
            "Redis at db:6379 is version 6.2.14; redis-orm needs Redis 7.0 or later, or Valkey"
        );
        assert_eq!(read("10.0.1").unwrap().version, "10.0.1");
    }
}
