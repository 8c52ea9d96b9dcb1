//! Beyond the headline rows: every call, small and large. Each runs only when it is named, as by `wide`
//! or `wide/calls`.

mod caches;
mod calls;
mod cluster;
mod console;
mod engine;
mod overload;
mod replicas;
mod tables;
mod workflows;

use std::time::Instant;

use anyhow::Result;
use redis::Value;
use testkit::Server;

use crate::harness::Bench;

pub async fn run(bench: &mut Bench) -> Result<()> {
    if bench.names("wide/calls") {
        calls::run(bench.empty_server()).await?;
    }
    if bench.names("wide/tables") {
        tables::run(&Stopwatch::on(bench.empty_server())).await?;
    }
    if bench.names("wide/caches") {
        caches::run(&Stopwatch::on(bench.empty_server())).await?;
    }
    if bench.names("wide/workflows") {
        workflows::run(&Stopwatch::on(bench.empty_server())).await?;
    }
    if bench.names("wide/engine") {
        engine::run(bench.empty_server()).await?;
    }
    if bench.names("wide/console") {
        console::run(&Stopwatch::on(bench.empty_server())).await?;
    }
    if bench.names("wide/cluster") {
        cluster::run(bench).await?;
    }
    if bench.names("wide/overload") {
        overload::run(bench.empty_server()).await?;
    }
    if bench.names("wide/replicas") {
        replicas::run(bench).await?;
    }
    Ok(())
}

/// Times large calls, and reads from `SLOWLOG` how long each held the server at a stretch.
struct Stopwatch<'a> {
    server: &'a Server,
}

impl<'a> Stopwatch<'a> {
    fn on(server: &'a Server) -> Self {
        server.run::<()>(&[
            "CONFIG",
            "SET",
            "slowlog-log-slower-than",
            "1000",
            "slowlog-max-len",
            "100000",
        ]);
        println!(
            "\n{:<52}{:>10}{:>22}{:>12}",
            "", "ms", "longest command, ms", "over 10 ms"
        );
        Self { server }
    }

    async fn time<T, E>(
        &self,
        what: &str,
        call: impl IntoFuture<Output = Result<T, E>>,
    ) -> Result<T>
    where
        anyhow::Error: From<E>,
    {
        self.server.run::<()>(&["SLOWLOG", "RESET"]);
        let started = Instant::now();
        let value = call.await?;
        let elapsed = started.elapsed().as_secs_f64() * 1e3;
        let log: Vec<Vec<Value>> = self.server.run(&["SLOWLOG", "GET", "-1"]);
        let micros: Vec<u32> = log
            .iter()
            .filter_map(|entry| redis::from_redis_value_ref(entry.get(2)?).ok())
            .collect();
        let longest = micros.iter().max().map_or("under 1".to_owned(), |micros| {
            format!("{:.1}", f64::from(*micros) / 1e3)
        });
        println!(
            "{what:<52}{elapsed:>10.1}{longest:>22}{:>12}",
            micros.iter().filter(|micros| **micros > 10_000).count()
        );
        Ok(value)
    }
}
