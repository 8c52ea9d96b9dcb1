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
use testkit::{Cluster, Sentinels};

const REPORTS: u32 = 5;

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
    let (share, mut rng) = (Duration::from_secs(minutes * 20), Rng::with_seed(seed));
    let mut violations = soak("one server", Stage::one(), share, &mut rng).await;
    violations += soak(
        "Sentinel",
        Stage::Sentinel(Sentinels::start()),
        share,
        &mut rng,
    )
    .await;
    violations += soak(
        "cluster",
        Stage::Cluster(Cluster::for_faults()),
        share,
        &mut rng,
    )
    .await;
    if violations == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

async fn soak(name: &str, mut stage: Stage, length: Duration, rng: &mut Rng) -> usize {
    println!(
        "\n{name}\n seconds      done   refused  in doubt   dropped  violations  client MB  servers MB"
    );
    let mut load = Load::new(|| stage.builder(), rng.u64(..)).await;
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
        let servers: f64 = stage
            .servers()
            .iter()
            .filter_map(|server| server.info::<f64>("used_memory"))
            .sum();
        println!(
            "{:8}{done:10}{refused:10}{unknown:10}{dropped:10}{:12}{:11.1}{:12.1}",
            started.elapsed().as_secs(),
            load.ledger().violations().len(),
            resident_bytes() / 1e6,
            servers / 1e6,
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
