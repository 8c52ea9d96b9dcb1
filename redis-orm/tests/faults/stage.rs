//! Servers, and the faults that can befall them.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use redis_orm::{Db, DbBuilder};
use testkit::{Cluster, Proxy, Sentinels, Server};
use tokio::runtime::Handle;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Connections end in the middle of commands.
    Cut,
    /// Commands run, and their replies never come.
    LostReplies,
    /// Nothing passes for longer than the time-out, and then all of it does.
    Stall,
    /// A connection passes less than it is sent, and goes on with that after its client has given up.
    SlowLink,
    /// Requests outlive their connections, and arrive after those of the next ones.
    Stranded,
    Refuse,
    /// The server evicts what has a lifetime.
    Eviction,
    ScriptFlush,
    /// The server is over its `maxmemory`.
    Full,
    /// `kill -9`, and a start from the append-only file.
    Restart,
    /// `kill -9` of a primary whose replica has fallen behind. It comes back as a replica.
    KillPrimary,
    /// The Sentinels replace a primary that is still up.
    FailOver,
    MoveSlots,
}

pub enum Stage {
    One(Server, Proxy),
    Sentinel(Sentinels),
    Cluster(Cluster),
}

impl Stage {
    pub fn one() -> Self {
        // Without a background `fsync` to wait for, each write is in the file before its reply is sent.
        let server = Server::with_args(&["--appendonly", "yes", "--appendfsync", "no"]);
        let proxy = Proxy::to(&server);
        Self::One(server, proxy)
    }

    pub fn sentinel() -> Self {
        Self::Sentinel(Sentinels::start())
    }

    pub fn cluster() -> Self {
        Self::Cluster(Cluster::for_faults())
    }

    pub fn builder(&self) -> DbBuilder {
        let builder = match self {
            Self::One(_, proxy) => proxy.builder(),
            Self::Sentinel(group) => group.builder(),
            Self::Cluster(cluster) => Db::builder(&cluster.urls()[0]).seeds(cluster.urls()),
        };
        builder.allow_eviction()
    }

    pub fn faults(&self) -> Vec<Fault> {
        use Fault::*;
        let own: &[Fault] = match self {
            Self::One(..) => &[Restart],
            Self::Sentinel(_) => &[KillPrimary, FailOver],
            Self::Cluster(_) => &[MoveSlots, KillPrimary],
        };
        [
            &[
                Cut,
                LostReplies,
                Stall,
                SlowLink,
                Stranded,
                Refuse,
                ScriptFlush,
                Full,
                Eviction,
            ],
            own,
        ]
        .concat()
    }

    pub fn servers(&self) -> &[Server] {
        match self {
            Self::One(server, _) => std::slice::from_ref(server),
            Self::Sentinel(group) => &group.servers,
            Self::Cluster(cluster) => &cluster.servers,
        }
    }

    fn primaries(&self) -> Vec<usize> {
        match self {
            Self::One(..) => vec![0],
            Self::Sentinel(group) => vec![group.primary()],
            Self::Cluster(cluster) => cluster.primaries(),
        }
    }

    fn proxy(&self, server: usize) -> &Proxy {
        match self {
            Self::One(_, proxy) => proxy,
            Self::Cluster(cluster) => &cluster.proxies[server],
            Self::Sentinel(group) => &group.proxies[server],
        }
    }

    /// Brings a fault on a primary and mends it. It says whether acknowledged writes may be lost,
    /// which is whenever a replica has been promoted.
    pub fn inflict(&mut self, fault: Fault, rng: &mut Rng) -> bool {
        let primaries = self.primaries();
        let victim = primaries[rng.usize(..primaries.len())];
        let server = &self.servers()[victim];
        let mut often = |strike: &dyn Fn(&mut Rng)| {
            for _ in 0..15 {
                strike(rng);
                sleep(Duration::from_millis(rng.u64(10..80)));
            }
        };
        let for_a_while = |start: fn(&Proxy), millis| {
            start(self.proxy(victim));
            sleep(Duration::from_millis(millis));
            self.proxy(victim).heal();
        };
        match fault {
            Fault::Cut => {
                often(&|rng| self.proxy(victim).cut_after(rng.usize(1..2000)));
                self.proxy(victim).heal();
            }
            Fault::LostReplies => {
                often(&|_| self.proxy(victim).lose_next_reply());
                for_a_while(Proxy::drop_replies, 300);
            }
            Fault::Stall => for_a_while(Proxy::stall, 2500),
            Fault::SlowLink => for_a_while(|proxy| proxy.throttle(2000), 2500),
            Fault::Stranded => {
                // The first holds up later writes, so it should be one whose order is checked.
                self.proxy(victim).strand_next_request_with("{m:Stamp}");
                sleep(Duration::from_millis(200));
                often(&|_| self.proxy(victim).strand_next_request());
                for_a_while(Proxy::heal, 1300);
                Handle::current().block_on(self.proxy(victim).deliver_stranded());
            }
            Fault::Eviction => {
                let limit = (server.info::<u64>("used_memory").unwrap() + (3 << 20)).to_string();
                server.run::<()>(&[
                    "CONFIG",
                    "SET",
                    "maxmemory",
                    &limit,
                    "maxmemory-policy",
                    "volatile-lru",
                ]);
                crowd_out(server);
                server.run::<()>(&[
                    "CONFIG",
                    "SET",
                    "maxmemory",
                    "0",
                    "maxmemory-policy",
                    "noeviction",
                ]);
            }
            Fault::Refuse => for_a_while(Proxy::refuse, 700),
            Fault::ScriptFlush => often(&|_| server.run(&["SCRIPT", "FLUSH"])),
            Fault::Full => {
                often(&|rng| {
                    server.run(&[
                        "CONFIG",
                        "SET",
                        "maxmemory",
                        if rng.u8(..3) == 0 { "0" } else { "1" },
                    ])
                });
                server.run::<()>(&["CONFIG", "SET", "maxmemory", "0"]);
            }
            Fault::KillPrimary => {
                self.set_replicas_password("wrong");
                server.run::<()>(&["CLIENT", "KILL", "TYPE", "replica"]);
                sleep(Duration::from_millis(200));
                self.disturb_servers(fault, victim, rng);
                self.set_replicas_password("");
            }
            _ => self.disturb_servers(fault, victim, rng),
        }
        match self {
            Self::One(..) => {}
            Self::Sentinel(group) => group.settle(),
            Self::Cluster(cluster) => cluster.settle(),
        }
        self.primaries() != primaries
    }

    /// The servers have no password, so with one a replica cannot connect again.
    fn set_replicas_password(&self, password: &str) {
        for server in self.servers() {
            server.run::<()>(&["CONFIG", "SET", "masterauth", password]);
        }
    }

    fn disturb_servers(&mut self, fault: Fault, victim: usize, rng: &mut Rng) {
        match (self, fault) {
            (Self::One(server, _), Fault::Restart) => server.restart(),
            (Self::Sentinel(group), Fault::KillPrimary) => {
                group.kill_primary();
                group.servers[victim].restart();
            }
            (Self::Sentinel(group), Fault::FailOver) => group.fail_over(),
            (Self::Cluster(cluster), Fault::KillPrimary) => {
                cluster.kill_primary(victim);
                cluster.servers[victim].restart();
            }
            (Self::Cluster(cluster), Fault::MoveSlots) => {
                let keys: Vec<_> = cluster
                    .primaries()
                    .into_iter()
                    .flat_map(|n| cluster.servers[n].keys("shop:*"))
                    .collect();
                for part in [
                    "{m:User",
                    "{m:Counter",
                    "{/bank",
                    "{c:Row",
                    "{w:",
                    "{w:",
                    "{w:",
                ] {
                    let keys: Vec<_> = keys.iter().filter(|key| key.contains(part)).collect();
                    cluster.move_slot(keys[rng.usize(..keys.len())], || {
                        sleep(Duration::from_millis(20))
                    });
                }
            }
            _ => unreachable!("{fault:?} is not a fault of these servers"),
        }
    }
}

/// Writes more than the server has room for, so that it evicts other keys, and removes that again.
/// It says that no acknowledged write was lost.
pub fn crowd_out(server: &Server) -> bool {
    // On a cluster the server holds only some of these keys.
    let (filler, keys) = ("x".repeat(100_000), (0..300).map(|n| n.to_string()));
    for key in keys.clone() {
        _ = server.try_run::<()>(&["SET", &key, &filler, "EX", "100000"]);
    }
    keys.for_each(|key| _ = server.try_run::<()>(&["DEL", &key]));
    false
}
