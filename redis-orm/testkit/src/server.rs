use std::fs;
use std::path::Path;
use std::time::Duration;

use redis::{FromRedisValue, InfoDict, RedisResult};
use redis_orm::__private::ServerProcess;
use redis_orm::{Db, DbBuilder};
use tempfile::TempDir;

use crate::Proxy;
use crate::child::signal;
use crate::port::Port;
use crate::wait::{PATIENCE, until};

/// A server of one test's own, on a loopback port.
#[derive(Debug)]
pub struct Server {
    process: Option<ServerProcess>,
    pid: u32,
    args: Vec<String>,
    port: Port,
    dir: TempDir,
}

impl Server {
    /// Starts a server that saves nothing.
    pub fn start() -> Self {
        Self::with_args(&[])
    }

    /// Starts a server with more arguments, such as `["--appendonly", "yes"]`.
    pub fn with_args(args: &[&str]) -> Self {
        Self::with_config("save \"\"\nrepl-diskless-sync-delay 0\n", args)
    }

    /// Starts a server with these lines in its configuration file.
    pub fn with_config(config: &str, args: &[&str]) -> Self {
        let (port, dir) = (Port::reserve(), tempfile::tempdir().unwrap());
        fs::write(
            dir.path().join("server.conf"),
            format!("bind 127.0.0.1\nport {}\n{config}", port.number),
        )
        .unwrap();
        let args = ["server.conf"]
            .iter()
            .chain(args)
            .map(|&arg| arg.to_owned())
            .collect();
        let mut server = Self {
            process: None,
            pid: 0,
            args,
            port,
            dir,
        };
        server.restart();
        server
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// Its URL.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}/", self.port())
    }

    /// Its working directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// A builder for it.
    pub fn builder(&self) -> DbBuilder {
        Db::builder(self.url())
    }

    /// A new `Db` on it, with the default settings.
    pub async fn connect(&self) -> Db {
        self.builder().connect().await.unwrap()
    }

    /// Runs one command, such as `["CONFIG", "SET", "maxmemory", "1"]`, on a new connection.
    pub fn run<T: FromRedisValue>(&self, command: &[&str]) -> T {
        self.try_run(command)
            .unwrap_or_else(|error| panic!("{command:?}: {error}"))
    }

    /// [`run`](Self::run), giving the error.
    pub fn try_run<T: FromRedisValue>(&self, command: &[&str]) -> RedisResult<T> {
        let mut connection =
            redis::Client::open(self.url())?.get_connection_with_timeout(Duration::from_secs(5))?;
        connection.set_read_timeout(Some(PATIENCE))?;
        redis::cmd(command[0])
            .arg(&command[1..])
            .query(&mut connection)
    }

    /// A field of `INFO ALL`, or `None` if it has none or is down.
    pub fn info<T: FromRedisValue>(&self, field: &str) -> Option<T> {
        self.try_run::<InfoDict>(&["INFO", "ALL"]).ok()?.get(field)
    }

    /// How often it has been sent a command, such as `"hscan"`, whether or not it ran it.
    pub fn sent(&self, command: &str) -> usize {
        let stats: String = self.info(&format!("cmdstat_{command}")).unwrap_or_default();
        let counts = stats.split(',').filter_map(|stat| stat.split_once('='));
        counts
            .filter(|(name, _)| ["calls", "rejected_calls"].contains(name))
            .map(|(_, count)| count.parse::<usize>().unwrap())
            .sum()
    }

    /// The keys that match `pattern`, sorted.
    pub fn keys(&self, pattern: &str) -> Vec<String> {
        let mut keys: Vec<String> = self.run(&["KEYS", pattern]);
        keys.sort();
        keys
    }

    /// Whether it has been started and not killed.
    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills it if it runs, starts it on the same port and files, and waits until it has loaded them.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Some(
            ServerProcess::spawn(self.dir(), &self.args).unwrap_or_else(|error| panic!("{error}")),
        );
        let log = || {
            format!(
                "the server starts\n{}",
                fs::read_to_string(self.dir().join("log")).unwrap_or_default()
            )
        };
        until(log, || {
            self.try_run::<InfoDict>(&["INFO"])
                .is_ok_and(|info| info.get::<u8>("loading") != Some(1))
        });
        self.pid = self.info("process_id").unwrap();
    }

    /// Starts a proxy, and makes `option` tell others to use it, even after a restart.
    pub(crate) fn hide_behind_proxy(&self, option: &str) -> Proxy {
        let proxy = Proxy::to(self);
        self.run::<()>(&["CONFIG", "SET", option, &proxy.port().to_string()]);
        self.run::<()>(&["CONFIG", "REWRITE"]);
        proxy
    }

    /// `SIGSTOP`: it accepts connections and answers nothing.
    pub fn freeze(&self) {
        assert!(self.is_running());
        signal("STOP", self.pid);
    }

    /// `SIGCONT`.
    pub fn thaw(&self) {
        assert!(self.is_running());
        signal("CONT", self.pid);
    }
}

/// Whether each running replica has all that its primary had when this was called.
pub(crate) fn replicas_are_in_step(servers: &[Server]) -> bool {
    let read = |role: &str| -> RedisResult<Vec<InfoDict>> {
        let running = servers.iter().filter(|server| server.is_running());
        let infos = running.map(|server| server.try_run(&["INFO", "REPLICATION"]));
        let mut infos: Vec<InfoDict> = infos.collect::<RedisResult<_>>()?;
        infos.retain(|info| info.get::<String>("role").as_deref() == Some(role));
        Ok(infos)
    };
    let (Ok(primaries), Ok(replicas)) = (read("master"), read("slave")) else {
        return false;
    };
    let history = |info: &InfoDict| info.get::<String>("master_replid");
    let offset = |info: &InfoDict| info.get::<u64>("master_repl_offset");
    replicas.iter().all(|replica| {
        replica.get::<String>("master_link_status").as_deref() == Some("up")
            && primaries.iter().any(|primary| {
                history(primary) == history(replica) && offset(primary) <= offset(replica)
            })
    })
}
