//! One caller's creates and queries, beside Python's `rom`.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use testkit::Server;

use super::person::{Status, city, empty, fresh, load, person, person_model};
use crate::harness::{Bench, Meter, Row, Unit};

const CREATES: usize = 3000;
const RECORDS: usize = 10_000;
const QUERIES: usize = 600;

const NOTES: usize = 100_000;

person_model! {
    /// A person, with an index for the query.
    Resident, unique = "email", index = [], composite = [("city", "status", "age")]
}

#[redis_orm::model]
struct Note {
    id: usize,
    #[field(words)]
    text: String,
}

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
    for (name, target) in [
        ("model/create", 6.0),
        ("model/query", 8.0),
        ("model/words", 4.0),
    ] {
        if !bench.wants(name) {
            continue;
        }
        let row = Row {
            name,
            peer: "rom (Python)",
            unit: Unit::PerSecond,
            target,
        };
        match Rom::start(bench.empty_server()) {
            Err(error) => bench.not_run(name, &error.to_string()),
            Ok(rom) if name == "model/create" => create(bench, row, rom).await?,
            Ok(rom) if name == "model/words" => words(bench, row, rom).await?,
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
    let db = bench.empty_server().connect().await;
    load(&db.table(), 0..RECORDS).await?;
    let people = db.table::<Resident>();
    people.migrate().await?;
    ensure!(rom.ask("create", RECORDS)? == RECORDS);
    let matching = (0..RECORDS)
        .map(person)
        .filter(|p| p.status == Status::Active && (25..=60).contains(&p.age));
    let expected = matching.count() * QUERIES / 100;

    let filter = |n| {
        let active = Resident::CITY
            .eq(city(n))
            .and(Resident::STATUS.eq(Status::Active));
        active.and(Resident::AGE.between(25, 60))
    };
    ensure!(people.find(filter(0)).explain().await?.indexes == ["city, status, age"]);

    let ours = async |server: &Server| {
        let (meter, people) = (Meter::start(server), people.clone());
        let found = tokio::spawn(async move {
            let mut found = 0;
            for n in 0..QUERIES {
                found += people.find(filter(n)).list().await?.len();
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

/// Each of the two words is in about one note of thirty. `rom_peer.py` makes and asks the same.
async fn words(bench: &mut Bench, row: Row<'_>, mut rom: Rom) -> Result<()> {
    let notes = bench.empty_server().connect().await.table();
    let note = |id| Note {
        id,
        text: format!(
            "maker{} part{} fails on floor{}",
            id % 29,
            id % 31,
            id % 1000
        ),
    };
    for result in notes.create_many((0..NOTES).map(note)).await? {
        result?;
    }
    ensure!(rom.ask("notes", NOTES)? == NOTES);
    let ours = async |server: &Server| {
        let (meter, notes) = (Meter::start(server), notes.clone());
        let searches = tokio::spawn(async move {
            for n in 0..QUERIES {
                let words = format!("maker{} part{}", n % 29, n % 31);
                let found = notes.find(Note::TEXT.matches(words)).limit(20);
                ensure!(found.list().await?.len() == 20);
            }
            Ok(())
        });
        searches.await??;
        Ok(meter.stop(QUERIES))
    };
    let peer = async |server: &Server| {
        let meter = Meter::start(server);
        ensure!(rom.ask("search", QUERIES)? == 20 * QUERIES);
        Ok(meter.stop(QUERIES))
    };
    bench.compare(row, ours, peer).await
}
