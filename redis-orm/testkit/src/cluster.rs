use std::collections::BTreeMap;

use redis::Value;

use crate::port::Port;
use crate::server::replicas_are_in_step;
use crate::wait::until;
use crate::{Proxy, Server};

const PRIMARIES: usize = 3;
const SLOTS: usize = 16384;

/// The milliseconds of silence after which a node is down: the default, and then what it is after
/// a kill. Only a kill is noticed quickly, so that a busy machine starts no fail-over.
const NODE_TIMEOUT: &str = "15000";
const NODE_TIMEOUT_AFTER_A_KILL: &str = "1500";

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
        let cluster = Self::launch(PRIMARIES, &[]);
        cluster.form();
        cluster
    }

    /// Three primaries with a replica each, and every server behind a proxy.
    pub fn for_faults() -> Self {
        let args = [
            "--cluster-replica-validity-factor",
            "0",
            "--appendonly",
            "yes",
        ];
        let mut cluster = Self::launch(2 * PRIMARIES, &args);
        // Before they meet, so that no server ever hears another's own port.
        let hide = |server: &Server| server.hide_behind_proxy("cluster-announce-port");
        cluster.proxies = cluster.servers.iter().map(hide).collect();
        cluster.form();
        for (primary, replica) in cluster.servers.iter().zip(&cluster.servers[PRIMARIES..]) {
            replica.run::<()>(&["CLUSTER", "REPLICATE", &id(primary)]);
        }
        cluster.settle();
        cluster
    }

    fn launch(size: usize, args: &[&str]) -> Self {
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
        Self {
            servers: buses.iter().map(start).collect(),
            proxies: Vec::new(),
            buses,
        }
    }

    fn form(&self) {
        for (n, server) in self.servers.iter().enumerate() {
            server.run::<()>(&["CLUSTER", "SET-CONFIG-EPOCH", &(n + 1).to_string()]);
        }
        for (n, server) in self.servers.iter().enumerate() {
            if n < PRIMARIES {
                let (first, last) = (n * SLOTS / PRIMARIES, (n + 1) * SLOTS / PRIMARIES - 1);
                server.run::<()>(&[
                    "CLUSTER",
                    "ADDSLOTSRANGE",
                    &first.to_string(),
                    &last.to_string(),
                ]);
            }
            for other in 0..n {
                server.run::<()>(&[
                    "CLUSTER",
                    "MEET",
                    "127.0.0.1",
                    &self.announced_port(other).to_string(),
                    &self.buses[other].number.to_string(),
                ]);
            }
        }
        self.settle();
    }

    fn announced_port(&self, n: usize) -> u16 {
        let own = self.servers[n].port();
        self.proxies.get(n).map_or(own, Proxy::port)
    }

    /// Waits until the running servers see one healthy cluster, with the same ports, roles and
    /// slots, and every replica has what its primary has.
    pub fn settle(&self) {
        let running = || (0..self.servers.len()).filter(|&n| self.servers[n].is_running());
        let views = || Vec::from_iter(running().map(|n| view(&self.servers[n])));
        let is_up = |n: usize| {
            let info = self.servers[n].try_run::<String>(&["CLUSTER", "INFO"]);
            info.is_ok_and(|info| info.contains("cluster_state:ok"))
        };
        let settled = || {
            let views = views();
            views.iter().all(|view| *view == views[0])
                && views[0].len() == running().count()
                && running().all(|n| views[0].contains_key(&self.announced_port(n)) && is_up(n))
                && replicas_are_in_step(&self.servers)
        };
        until(|| format!("the cluster settles: {:#?}", views()), settled);
    }

    /// The URL of every server, or of its proxy.
    pub fn urls(&self) -> Vec<String> {
        let url = |n| format!("redis://127.0.0.1:{}/", self.announced_port(n));
        (0..self.servers.len()).map(url).collect()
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

    /// Kills the primary at this position, and waits until its replica has taken its place.
    pub fn kill_primary(&mut self, n: usize) {
        self.servers[n].kill();
        self.set_node_timeout(NODE_TIMEOUT_AFTER_A_KILL);
        until(
            || "a replica is promoted".to_owned(),
            || self.primaries().len() == PRIMARIES,
        );
        self.set_node_timeout(NODE_TIMEOUT);
    }

    fn set_node_timeout(&self, millis: &str) {
        for server in self.servers.iter().filter(|server| server.is_running()) {
            server.run::<()>(&["CONFIG", "SET", "cluster-node-timeout", millis]);
        }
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

    /// Gives the slots of the empty primary at this position to the next, and removes it from the
    /// cluster as `redis-cli --cluster del-node` does. It stays up.
    pub fn remove(&self, n: usize) {
        let (leaving, heir) = (&self.servers[n], id(&self.servers[(n + 1) % PRIMARIES]));
        let (first, last) = (n * SLOTS / PRIMARIES, (n + 1) * SLOTS / PRIMARIES - 1);
        let gone = id(leaving);
        leaving.run::<()>(&["CLUSTER", "RESET"]);
        for (_, server) in self.servers.iter().enumerate().filter(|(at, _)| *at != n) {
            server.run::<()>(&["CLUSTER", "FORGET", &gone]);
            if id(server) == heir {
                server.run::<()>(&[
                    "CLUSTER",
                    "ADDSLOTSRANGE",
                    &first.to_string(),
                    &last.to_string(),
                ]);
            }
        }
    }

    /// Marks the slot of `key` as on its way to another primary, and gives the positions of both.
    pub fn begin_move(&self, key: &str) -> (usize, usize) {
        let (primaries, from) = (self.primaries(), self.owner(key));
        let to = *primaries
            .iter()
            .find(|&&n| n > from)
            .unwrap_or(&primaries[0]);
        let (source, target) = (&self.servers[from], &self.servers[to]);
        let slot = slot(source, key);
        target.run::<()>(&["CLUSTER", "SETSLOT", &slot, "IMPORTING", &id(source)]);
        source.run::<()>(&["CLUSTER", "SETSLOT", &slot, "MIGRATING", &id(target)]);
        (from, to)
    }

    /// Moves the slot of `key` to another primary, a few keys at a time, calling `midway` after each few.
    pub fn move_slot(&self, key: &str, mut midway: impl FnMut()) {
        let (from, to) = self.begin_move(key);
        let (source, target) = (&self.servers[from], &self.servers[to]);
        let slot = slot(source, key);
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
        for n in [to, from].into_iter().chain(self.primaries()) {
            self.servers[n].run::<()>(&["CLUSTER", "SETSLOT", &slot, "NODE", &id(target)]);
        }
        self.settle();
    }
}

fn id(server: &Server) -> String {
    server.run(&["CLUSTER", "MYID"])
}

fn slot(server: &Server, key: &str) -> String {
    server.run::<u16>(&["CLUSTER", "KEYSLOT", key]).to_string()
}

/// The healthy nodes that a server knows, by port: each one's primary, if any, and its slots.
fn view(server: &Server) -> BTreeMap<u16, String> {
    let nodes: String = server.try_run(&["CLUSTER", "NODES"]).unwrap_or_default();
    let describe = |node: &str| {
        let words: Vec<_> = node.split(' ').collect();
        let port = words[1].split([':', '@']).nth(1)?.parse().ok()?;
        Some((port, [&words[3..4], &words[8..]].concat().join(" ")))
    };
    nodes
        .lines()
        .filter(|node| !node.contains("handshake") && !node.contains("fail"))
        .filter_map(describe)
        .collect()
}
