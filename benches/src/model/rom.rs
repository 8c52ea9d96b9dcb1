//! One caller's creates and queries, beside Python's `rom`.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use testkit::Server;

use super::person::{Person, Status, city, empty, fresh, load, person};
use crate::harness::{Bench, Meter, Row, Unit};

const CREATES: usize = 3000;
const RECORDS: usize = 10_000;
const QUERIES: usize = 600;

/// A Python process that does as it is told, and ends when its input does.
struct Rom(Child);

impl Rom {
    fn start(server: &Server) -> Result<Self> {
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/model/rom_peer.py");
        let mut python = Command::new(python()?);
        python
            .arg(script)
            .arg(server.port().to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut rom = Self(python.spawn()?);
        rom.ask("query", 0)?;
        Ok(rom)
    }

    fn ask(&mut self, action: &str, count: usize) -> Result<usize> {
        writeln!(
            self.0.stdin.as_ref().context("no input")?,
            "{action} {count}"
        )?;
        let mut answer = String::new();
        BufReader::new(self.0.stdout.as_mut().context("no output")?).read_line(&mut answer)?;
        answer.trim().parse().context("rom gave no answer")
    }
}

impl Drop for Rom {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// The interpreter of a virtual environment that has `rom`, which is made on first use.
fn python() -> Result<PathBuf> {
    let home = Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/rom");
    let python = home.join("bin/python");
    let succeeds =
        |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    if !succeeds(Command::new(&python).args(["-c", "import rom, hiredis"])) {
        ensure!(
            succeeds(Command::new("python3").args(["-m", "venv"]).arg(&home)),
            "`python3 -m venv` failed"
        );
        let install = ["-m", "pip", "install", "rom==1.1.*", "hiredis"];
        ensure!(
            succeeds(Command::new(&python).args(install)),
            "`pip install rom` failed"
        );
    }
    Ok(python)
}

pub async fn run(bench: &mut Bench) -> Result<()> {
    for name in ["model/create", "model/query"] {
        if !bench.wants(name) {
            continue;
        }
        let row = Row {
            name,
            peer: "rom (Python)",
            unit: Unit::PerSecond,
            target: 4.0,
        };
        match Rom::start(bench.empty_server()) {
            Err(error) => bench.not_run(name, &error.to_string()),
            Ok(rom) if name == "model/create" => create(bench, row, rom).await?,
            Ok(rom) => query(bench, row, rom).await?,
        }
    }
    Ok(())
}

async fn create(bench: &mut Bench, row: Row<'_>, mut rom: Rom) -> Result<()> {
    let ours = async |server: &Server| {
        let people = fresh(server).await;
        let meter = Meter::start(server);
        // A task of the runtime, as a request handler is.
        let count = tokio::spawn(async move {
            for n in 0..CREATES {
                people.create(person(n)).await?;
            }
            people.count().await
        });
        ensure!(count.await?? == CREATES);
        Ok(meter.stop(CREATES))
    };
    let peer = async |server: &Server| {
        empty(server);
        let meter = Meter::start(server);
        ensure!(rom.ask("create", CREATES)? == CREATES);
        Ok(meter.stop(CREATES))
    };
    bench.compare(row, ours, peer).await
}

async fn query(bench: &mut Bench, row: Row<'_>, mut rom: Rom) -> Result<()> {
    let people = fresh(bench.empty_server()).await;
    load(&people, 0..RECORDS).await?;
    ensure!(rom.ask("create", RECORDS)? == RECORDS);
    let matching = (0..RECORDS)
        .map(person)
        .filter(|p| p.status == Status::Active && (25..=60).contains(&p.age));
    let expected = matching.count() * QUERIES / 100;

    let ours = async |server: &Server| {
        let (meter, people) = (Meter::start(server), people.clone());
        let found = tokio::spawn(async move {
            let mut found = 0;
            for n in 0..QUERIES {
                let filter = Person::CITY
                    .eq(city(n))
                    .and(Person::STATUS.eq(Status::Active));
                found += people
                    .find(filter.and(Person::AGE.between(25, 60)))
                    .list()
                    .await?
                    .len();
            }
            anyhow::Ok(found)
        });
        ensure!(found.await?? == expected);
        Ok(meter.stop(QUERIES))
    };
    let peer = async |server: &Server| {
        let meter = Meter::start(server);
        ensure!(rom.ask("query", QUERIES)? == expected);
        Ok(meter.stop(QUERIES))
    };
    bench.compare(row, ours, peer).await
}
