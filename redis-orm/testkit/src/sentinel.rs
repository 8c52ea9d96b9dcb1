use std::collections::HashMap;

use redis_orm::{Db, DbBuilder};

use crate::Server;
use crate::wait::until;

const SERVICE: &str = "main";

/// A primary and a replica, watched by three Sentinels that are quick to fail over.
#[derive(Debug)]
pub struct Sentinels {
    /// The primary as started, then its replica.
    pub servers: Vec<Server>,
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
        let port = servers[0].port();
        servers[1].run::<()>(&["REPLICAOF", "127.0.0.1", &port.to_string()]);
        until(
            || "the replica connects".to_owned(),
            || servers[0].info("connected_slaves") == Some(1),
        );
        let config = format!(
            "sentinel monitor {SERVICE} 127.0.0.1 {port} 2\n\
             sentinel down-after-milliseconds {SERVICE} 1500\n\
             sentinel failover-timeout {SERVICE} 3000\n"
        );
        let sentinels = (0..3)
            .map(|_| Server::with_config(&config, &["--sentinel"]))
            .collect();
        let group = Self { servers, sentinels };
        group.settle();
        group
    }

    /// Waits until the replica is in step, and the Sentinels know it and each other.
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
            || self.sentinels.iter().filter(|s| s.is_running()).all(ready),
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
        self.servers
            .iter()
            .position(|server| server.port() == port)
            .unwrap()
    }

    /// Has the Sentinels promote the replica while the primary is still up.
    pub fn fail_over(&self) {
        until(
            || "a fail-over starts".to_owned(),
            || {
                self.sentinels[2]
                    .try_run::<()>(&["SENTINEL", "FAILOVER", SERVICE])
                    .is_ok()
            },
        );
    }

    /// Waits until the primary is no longer the server at `old`.
    pub fn await_successor(&self, old: usize) {
        until(
            || "the replica is promoted".to_owned(),
            || self.primary() != old,
        );
    }
}
