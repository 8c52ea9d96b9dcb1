//! `./dev soak [MINUTES] [SEED]`: the mixed load under random faults, on each kind of server in turn.

mod caches;
mod clearing;
mod ledger;
mod load;
mod order;
mod runs;
mod stage;
mod tables;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use fastrand::Rng;
use ledger::Outcome;
use load::Load;
use stage::Stage;

const REPORTS: u32 = 5;

/// A name, the servers, and how many replicas each write waits for.
type Setup = (&'static str, fn() -> Stage, usize);

const STAGES: [Setup; 5] = [
    ("one server", Stage::one, 0),
    ("Sentinel", Stage::sentinel, 0),
    ("Sentinel, waiting for the replica", Stage::sentinel, 1),
    ("cluster", Stage::cluster, 0),
    ("cluster, waiting for the replica", Stage::cluster, 1),
];

#[tokio::main]
async fn main() -> ExitCode {
    let mut numbers = std::env::args().skip(1).map(|arg| {
        arg.parse::<u64>()
            .expect("usage: ./dev soak [MINUTES] [SEED]")
    });
    let (minutes, seed) = (
        numbers.next().unwrap_or(20),
        numbers.next().unwrap_or_else(|| fastrand::u64(..1_000_000)),
    );
    println!("{minutes} minutes, seed {seed}");
    let length = Duration::from_secs(minutes * 60) / STAGES.len() as u32;
    let (mut rng, mut violations) = (Rng::with_seed(seed), 0);
    for (name, stage, replicas) in STAGES {
        violations += soak(name, stage(), replicas, length, &mut rng).await;
    }
    if violations == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

async fn soak(
    name: &str,
    mut stage: Stage,
    replicas: usize,
    length: Duration,
    rng: &mut Rng,
) -> usize {
    println!(
        "\n{name}\n seconds      done   refused  in doubt   dropped  violations  client MB  servers MB  replication MB"
    );
    let mut load = Load::new(replicas, || stage.builder(), rng.u64(..)).await;
    assert!(load.durable);
    let (started, mut faults) = (Instant::now(), BTreeMap::new());
    for report in 1..=REPORTS {
        while started.elapsed() < length * report / REPORTS {
            let fault = rng.choice(stage.faults()).unwrap();
            *faults.entry(fault).or_insert(0) += 1;
            load.endure(|| stage.inflict(fault, rng)).await;
        }
        let [done, refused, unknown, dropped] = [
            Outcome::Done,
            Outcome::Refused,
            Outcome::Unknown,
            Outcome::Dropped,
        ]
        .map(|outcome| load.ledger().total(outcome));
        let megabytes = |field| {
            let servers = stage.servers();
            servers
                .iter()
                .filter_map(|server| server.info::<f64>(field))
                .sum::<f64>()
                / 1e6
        };
        println!(
            "{:8}{done:10}{refused:10}{unknown:10}{dropped:10}{:12}{:11.1}{:12.1}{:16.1}",
            started.elapsed().as_secs(),
            load.ledger().violations().len(),
            resident_bytes() / 1e6,
            megabytes("used_memory"),
            megabytes("mem_total_replication_buffers"),
        );
    }
    println!("faults: {faults:?}");
    let violations = load.finish().await;
    violations
        .iter()
        .take(20)
        .for_each(|violation| println!("VIOLATION: {violation}"));
    violations.len()
}

fn resident_bytes() -> f64 {
    memory_stats::memory_stats().map_or(f64::NAN, |usage| usage.physical_mem as f64)
}
