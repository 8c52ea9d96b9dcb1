use redis::Value;

use crate::port::Port;
use crate::wait::until;
use crate::{Proxy, Server};

const PRIMARIES: usize = 3;
const SLOTS: usize = 16384;

/// A Redis Cluster of three primaries, which are its first three servers.
#[derive(Debug)]
pub struct Cluster {
    /// The primaries as started, then their replicas.
    pub servers: Vec<Server>,
    /// With [`Cluster::for_faults`], the proxy that each server tells clients to use.
    pub proxies: Vec<Proxy>,
    buses: Vec<Port>,
}

impl Cluster {
    /// Three primaries and nothing else.
    pub fn start() -> Self {
        Self::form(PRIMARIES, &[])
    }

    /// Three primaries with a replica each, quick to fail over, and every server behind a proxy.
    pub fn for_faults() -> Self {
        let args = [
            "--cluster-node-timeout",
            "1500",
            "--cluster-replica-validity-factor",
            "0",
            "--appendonly",
            "yes",
        ];
        let mut cluster = Self::form(2 * PRIMARIES, &args);
        for (primary, replica) in cluster.servers.iter().zip(&cluster.servers[PRIMARIES..]) {
            replica.run::<()>(&["CLUSTER", "REPLICATE", &id(primary)]);
        }
        cluster.proxies = cluster.servers.iter().map(Proxy::to).collect();
        cluster.announce_proxies();
        cluster.settle();
        cluster
    }

    fn form(size: usize, args: &[&str]) -> Self {
        let buses: Vec<_> = (0..size).map(|_| Port::reserve()).collect();
        let start = |bus: &Port| {
            Server::with_args(
                &[
                    &[
                        "--cluster-enabled",
                        "yes",
                        "--cluster-port",
                        &bus.number.to_string(),
                    ],
                    args,
                ]
                .concat(),
            )
        };
        let cluster = Self {
            servers: buses.iter().map(start).collect(),
            proxies: Vec::new(),
            buses,
        };
        for (n, server) in cluster.servers.iter().enumerate() {
            server.run::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(n + 1).to_string()]);
        }
        for (n, server) in cluster.servers.iter().enumerate() {
            if n < PRIMARIES {
                let (first, last) = (n * SLOTS / PRIMARIES, (n + 1) * SLOTS / PRIMARIES - 1);
                server.run::<()>(&[
                    "CLUSTER",
                    "ADDSLOTSRANGE",
                    &first.to_string(),
                    &last.to_string(),
                ]);
            }
            for (other, bus) in cluster.servers.iter().zip(&cluster.buses).take(n) {
                server.run::<()>(&[
                    "CLUSTER",
                    "MEET",
                    "127.0.0.1",
                    &other.port().to_string(),
                    &bus.number.to_string(),
                ]);
            }
        }
        cluster.settle();
        cluster
    }

    fn announce_proxies(&self) {
        for (server, proxy) in self.servers.iter().zip(&self.proxies) {
            server.run::<()>(&[
                "CONFIG",
                "SET",
                "cluster-announce-port",
                &proxy.port().to_string(),
            ]);
            server.run::<()>(&["CONFIG", "REWRITE"]);
        }
    }

    /// Waits until every running server sees a healthy cluster, and every replica is in step.
    pub fn settle(&self) {
        let running = || self.servers.iter().filter(|server| server.is_running());
        let healthy = |server: &Server| {
            let nodes: String = server.try_run(&["CLUSTER", "NODES"]).unwrap_or_default();
            nodes
                .lines()
                .filter(|node| !node.contains("handshake") && !node.contains("fail"))
                .count()
                == running().count()
                && server
                    .try_run::<String>(&["CLUSTER", "INFO"])
                    .is_ok_and(|info| info.contains("cluster_state:ok"))
                && server
                    .info::<String>("master_link_status")
                    .is_none_or(|status| status == "up")
        };
        until(
            || "the cluster settles".to_owned(),
            || running().all(healthy),
        );
    }

    /// The URL of every server, or of its proxy.
    pub fn urls(&self) -> Vec<String> {
        let url = |(n, server): (usize, &Server)| {
            self.proxies.get(n).map_or_else(|| server.url(), Proxy::url)
        };
        self.servers.iter().enumerate().map(url).collect()
    }

    /// The positions, in `servers`, of the running primaries.
    pub fn primaries(&self) -> Vec<usize> {
        let is_primary = |server: &Server| {
            server.is_running() && server.info::<String>("role").as_deref() == Some("master")
        };
        (0..self.servers.len())
            .filter(|&n| is_primary(&self.servers[n]))
            .collect()
    }

    /// Waits until a replica has taken the place of a primary that was killed.
    pub fn await_successor(&self) {
        until(
            || "a replica is promoted".to_owned(),
            || self.primaries().len() == PRIMARIES,
        );
    }

    /// The position of the primary that holds `key`.
    pub fn owner(&self, key: &str) -> usize {
        let holds = |&n: &usize| match self.servers[n].try_run::<Value>(&["EXISTS", key]) {
            Ok(_) => true,
            Err(error) => error.code() == Some("ASK"),
        };
        self.primaries()
            .into_iter()
            .find(holds)
            .expect("some primary holds the key")
    }

    /// Moves the slot of `key` to another primary, a few keys at a time, calling `midway` after each few.
    pub fn move_slot(&self, key: &str, mut midway: impl FnMut()) {
        let (primaries, from) = (self.primaries(), self.owner(key));
        let to = *primaries
            .iter()
            .find(|&&n| n > from)
            .unwrap_or(&primaries[0]);
        let (source, target) = (&self.servers[from], &self.servers[to]);
        let slot = source.run::<u16>(&["CLUSTER", "KEYSLOT", key]).to_string();
        target.run::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(source)]);
        source.run::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(target)]);
        let port = target.port().to_string();
        until(
            || "the slot empties".to_owned(),
            || {
                let left: usize = source.run(&["CLUSTER", "COUNTKEYSINSLOT", &slot]);
                let keys: Vec<String> = source.run(&[
                    "CLUSTER",
                    "GETKEYSINSLOT",
                    &slot,
                    &left.div_ceil(2).to_string(),
                ]);
                if !keys.is_empty() {
                    let migrate = [
                        "MIGRATE",
                        "127.0.0.1",
                        &port,
                        "",
                        "0",
                        "30000",
                        "REPLACE",
                        "KEYS",
                    ];
                    source.run::<()>(
                        &migrate
                            .into_iter()
                            .chain(keys.iter().map(String::as_str))
                            .collect::<Vec<_>>(),
                    );
                }
                midway();
                left == 0
            },
        );
        for n in [to, from].into_iter().chain(primaries) {
            self.servers[n].run::<()>(&["CLUSTER", "SETSLOT", &slot, "NODE", &id(target)]);
        }
    }
}

fn id(server: &Server) -> String {
    server.run(&["CLUSTER", "MYID"])
}
