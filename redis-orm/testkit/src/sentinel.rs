use std::collections::HashMap;

use redis_orm::{Db, DbBuilder};

use crate::server::replicas_are_in_step;
use crate::wait::until;
use crate::{Proxy, Server};

const SERVICE: &str = "main";

/// The milliseconds of silence after which a server is down. Only a kill is noticed quickly, so that
/// neither a faulty proxy nor a busy machine starts a fail-over.
const DOWN_AFTER: &str = "600000";
const DOWN_AFTER_A_KILL: &str = "1500";

/// A primary and a replica, each behind a proxy, watched by three Sentinels.
#[derive(Debug)]
pub struct Sentinels {
    /// The primary as started, then its replica.
    pub servers: Vec<Server>,
    /// The proxy by which the Sentinels know each server.
    pub proxies: Vec<Proxy>,
    /// The Sentinels.
    pub sentinels: Vec<Server>,
}

impl Sentinels {
    /// Starts all five, and waits until a fail-over is possible.
    pub fn start() -> Self {
        let servers = vec![
            Server::with_args(&["--appendonly", "yes"]),
            Server::with_args(&["--appendonly", "yes"]),
        ];
        let hide = |server: &Server| server.hide_behind_proxy("replica-announce-port");
        let proxies: Vec<_> = servers.iter().map(hide).collect();
        let port = proxies[0].port();
        servers[1].run::<()>(&["REPLICAOF", "127.0.0.1", &port.to_string()]);
        until(
            || "the replica connects".to_owned(),
            || replicas_are_in_step(&servers),
        );
        let config = format!(
            "sentinel monitor {SERVICE} 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds {SERVICE} {DOWN_AFTER}\n\
             sentinel failover-timeout {SERVICE} 3000\n"
        );
        let watch = |_| {
            let sentinel = Server::with_config(&config, &["--sentinel"]);
            // It would otherwise take ten seconds to see each change of role.
            sentinel.run::<()>(&["SENTINEL", "DEBUG", "INFO-PERIOD", "1000"]);
            sentinel
        };
        let sentinels = (0..3).map(watch).collect();
        let group = Self {
            servers,
            proxies,
            sentinels,
        };
        group.settle();
        group
    }

    /// Waits until the Sentinels know the replica and each other, and it has what the primary has.
    pub fn settle(&self) {
        let ready = |sentinel: &Server| {
            let peers: Vec<HashMap<String, String>> =
                sentinel.run(&["SENTINEL", "SENTINELS", SERVICE]);
            let replicas: Vec<HashMap<String, String>> =
                sentinel.run(&["SENTINEL", "REPLICAS", SERVICE]);
            peers.len() == 2
                && replicas.iter().any(|replica| {
                    replica["flags"] == "slave" && replica["master-link-status"] == "ok"
                })
        };
        until(
            || "the Sentinels settle".to_owned(),
            || self.sentinels.iter().all(ready) && replicas_are_in_step(&self.servers),
        );
    }

    /// A builder that follows the primary.
    pub fn builder(&self) -> DbBuilder {
        Db::builder(self.sentinels[0].url())
            .seeds(self.sentinels[1..].iter().map(Server::url))
            .sentinel(SERVICE)
    }

    /// The position, in `servers`, of the primary that the last Sentinel names.
    pub fn primary(&self) -> usize {
        let (_, port): (String, u16) =
            self.sentinels[2].run(&["SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE]);
        self.proxies
            .iter()
            .position(|proxy| proxy.port() == port)
            .unwrap()
    }

    /// Has the Sentinels promote the replica while the primary is still up.
    pub fn fail_over(&self) {
        let (old, leader) = (self.primary(), &self.sentinels[2]);
        let promoted = || {
            // A Sentinel may refuse a fail-over, or give one up.
            let state: HashMap<String, String> = leader.run(&["SENTINEL", "MASTER", SERVICE]);
            if state["port"] == self.proxies[old].port().to_string()
                && !state["flags"].contains("failover_in_progress")
            {
                let _ = leader.try_run::<()>(&["SENTINEL", "FAILOVER", SERVICE]);
            }
            self.primary() != old
        };
        until(|| "the replica is promoted".to_owned(), promoted);
    }

    /// Kills the primary, and waits until the replica has taken its place.
    pub fn kill_primary(&mut self) {
        let old = self.primary();
        self.servers[old].kill();
        self.set_down_after(DOWN_AFTER_A_KILL);
        until(
            || "the replica is promoted".to_owned(),
            || self.primary() != old,
        );
        self.set_down_after(DOWN_AFTER);
    }

    fn set_down_after(&self, millis: &str) {
        for sentinel in &self.sentinels {
            let option = "down-after-milliseconds";
            sentinel.run::<()>(&["SENTINEL", "SET", SERVICE, option, millis]);
        }
    }
}
