//! Measuring two sides in turn, and reporting their ratio.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use serde::Serialize;
use testkit::Server;

/// How often each side runs. `BENCH_ROUNDS` overrides it.
const ROUNDS: usize = 5;

/// The callers of a "concurrent" row.
pub const CALLERS: usize = 128;

/// What one side's figure counts.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    PerSecond,
    Microseconds,
    Bytes,
}

/// One line of the report.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub name: &'a str,
    pub peer: &'a str,
    pub unit: Unit,
    /// The ratio to reach, or 0 if there is none.
    pub target: f64,
}

/// What one side did in one round, from [`Meter::stop`].
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub operations: usize,
    pub elapsed: Duration,
    pub server_cpu: f64,
    pub server_bytes: f64,
}

impl Sample {
    fn figure(&self, unit: Unit) -> f64 {
        let operations = self.operations as f64;
        match unit {
            Unit::PerSecond => operations / self.elapsed.as_secs_f64(),
            Unit::Microseconds => self.elapsed.as_secs_f64() * 1e6 / operations,
            Unit::Bytes => self.server_bytes / operations,
        }
    }
}

/// Measures the part of a round that counts, leaving out its set-up and its checks.
pub struct Meter<'a> {
    server: &'a Server,
    usage: (f64, f64),
    started: Instant,
}

impl<'a> Meter<'a> {
    pub fn start(server: &'a Server) -> Self {
        Self {
            server,
            usage: usage(server),
            started: Instant::now(),
        }
    }

    pub fn stop(self, operations: usize) -> Sample {
        let elapsed = self.started.elapsed();
        let (cpu, bytes) = usage(self.server);
        Sample {
            operations,
            elapsed,
            server_cpu: cpu - self.usage.0,
            server_bytes: bytes - self.usage.1,
        }
    }
}

/// The server's CPU seconds, and its bytes without those of client buffers.
fn usage(server: &Server) -> (f64, f64) {
    let info: redis::InfoDict = server.run(&["INFO"]);
    let field = |name| info.get::<f64>(name).unwrap_or_default();
    (
        field("used_cpu_user") + field("used_cpu_sys"),
        field("used_memory") - field("mem_clients_normal"),
    )
}

#[derive(Debug, Serialize)]
struct Outcome {
    row: String,
    ours: f64,
    peer: f64,
    /// Above 1, we are better.
    ratio: f64,
    target: f64,
    unit: Unit,
    peer_name: String,
    /// Ours, then the peer's.
    server_microseconds: [f64; 2],
    server_bytes: [f64; 2],
}

pub struct Bench {
    filter: Option<String>,
    server: Server,
    outcomes: Vec<Outcome>,
}

impl Bench {
    pub fn new(filter: Option<String>) -> Self {
        let server = Server::start();
        let version = server
            .info::<String>("valkey_version")
            .or_else(|| server.info("redis_version"));
        println!(
            "server {}; ratios above 1 are in our favour",
            version.unwrap_or_default()
        );
        Self {
            filter,
            server,
            outcomes: Vec::new(),
        }
    }

    /// Whether the row should run. Ask before any costly set-up.
    pub fn wants(&self, row: &str) -> bool {
        self.filter
            .as_ref()
            .is_none_or(|filter| row.contains(filter))
    }

    /// Whether the filter names a row that is too long to run unasked.
    pub fn names(&self, row: &str) -> bool {
        self.filter
            .as_ref()
            .is_some_and(|filter| row.starts_with(filter))
    }

    /// The server, emptied.
    pub fn empty_server(&self) -> &Server {
        self.server.run::<()>(&["FLUSHALL", "SYNC"]);
        &self.server
    }

    /// Says that a row's peer cannot run here. That is not a win.
    pub fn not_run(&self, row: &str, reason: &str) {
        println!("{row:<26} not run: {reason}");
    }

    /// Runs the two sides in turn, and reports the round with the median ratio. The server is not
    /// emptied between rounds.
    pub async fn compare(
        &mut self,
        row: Row<'_>,
        mut ours: impl AsyncFnMut(&Server) -> Result<Sample>,
        mut peer: impl AsyncFnMut(&Server) -> Result<Sample>,
    ) -> Result<()> {
        let rounds = std::env::var("BENCH_ROUNDS").map_or(Ok(ROUNDS), |rounds| rounds.parse())?;
        let mut pairs = Vec::new();
        for round in 0..rounds.max(1) {
            pairs.push(if round % 2 == 0 {
                [ours(&self.server).await?, peer(&self.server).await?]
            } else {
                let peer = peer(&self.server).await?;
                [ours(&self.server).await?, peer]
            });
        }
        self.report(row, pairs);
        Ok(())
    }

    /// Reports the pair, ours and the peer's, with the median ratio.
    pub fn report(&mut self, row: Row<'_>, mut pairs: Vec<[Sample; 2]>) {
        let ratio = |[ours, peer]: &[Sample; 2]| match row.unit {
            Unit::PerSecond => ours.figure(row.unit) / peer.figure(row.unit),
            Unit::Microseconds | Unit::Bytes => peer.figure(row.unit) / ours.figure(row.unit),
        };
        pairs.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
        let pair = pairs[(pairs.len() - 1) / 2];
        let outcome = Outcome {
            row: row.name.to_owned(),
            ours: pair[0].figure(row.unit),
            peer: pair[1].figure(row.unit),
            ratio: ratio(&pair),
            target: row.target,
            unit: row.unit,
            peer_name: row.peer.to_owned(),
            server_microseconds: pair.map(|side| side.server_cpu * 1e6 / side.operations as f64),
            server_bytes: pair.map(|side| side.figure(Unit::Bytes)),
        };
        let unit = match row.unit {
            Unit::PerSecond => "/s",
            Unit::Microseconds => "µs",
            Unit::Bytes => "B ",
        };
        let Outcome {
            ours,
            peer,
            ratio,
            server_microseconds: cpu,
            server_bytes: bytes,
            ..
        } = outcome;
        println!(
            "{:<26}{ours:>10.0}{unit}{peer:>10.0}{unit}{ratio:>7.2}x of {:<5}{} server {:.1}/{:.1} µs {:.0}/{:.0} B  {}",
            row.name,
            row.target,
            match row.target {
                0.0 => "     ",
                target if ratio < target => "SHORT",
                _ => "met  ",
            },
            cpu[0],
            cpu[1],
            bytes[0],
            bytes[1],
            row.peer,
        );
        self.outcomes.push(outcome);
    }

    /// Writes `target/bench.json`.
    pub fn save(self) -> Result<()> {
        let target = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target");
        std::fs::create_dir_all(&target)?;
        Ok(std::fs::write(
            target.join("bench.json"),
            serde_json::to_vec_pretty(&self.outcomes)?,
        )?)
    }
}

/// Calls `operation` with each number below `total`, from [`CALLERS`] tasks.
pub async fn concurrently<F>(
    total: usize,
    operation: impl Fn(usize) -> F + Clone + Send + 'static,
) -> Result<()>
where
    F: Future<Output = Result<()>> + Send,
{
    let callers = (0..CALLERS).map(|caller| {
        let operation = operation.clone();
        tokio::spawn(async move {
            for n in (caller..total).step_by(CALLERS) {
                operation(n).await?;
            }
            Ok(())
        })
    });
    try_join_all(callers).await?.into_iter().collect()
}
