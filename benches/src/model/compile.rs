//! `cargo check` of a hundred models, beside serde's two derives on the same structs.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use testkit::Server;

use crate::harness::{Bench, Meter, Row, Sample, Unit};

const MODELS: usize = 100;
const FIELDS: &str = "pub id: u64, pub name: String, pub email: String, pub city: String, pub age: u32, \
    pub score: f64, pub active: bool, pub bio: Option<String>, pub tags: Vec<String>, pub joined: i64";

pub async fn run(bench: &mut Bench) -> Result<()> {
    if !bench.wants("compile/models") {
        return Ok(());
    }
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let package = root.join("target/compile-models");
    fs::create_dir_all(package.join("src"))?;
    let manifest = "[package]\nname = \"models\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n\
        redis-orm = { path = \"../../redis-orm\" }\nserde = { version = \"1\", features = [\"derive\"] }\n";
    fs::write(package.join("Cargo.toml"), manifest)?;
    fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock"))?;
    // The dependencies are built before anything is timed.
    check(bench.empty_server(), &package, "")?;

    let row = Row {
        name: "compile/models",
        peer: "serde's derives",
        unit: Unit::Microseconds,
        target: 2.5,
    };
    let ours =
        async |server: &_| check(server, &package, "#[redis_orm::model(unique = \"email\")]");
    let peer = async |server: &_| {
        check(
            server,
            &package,
            "#[derive(serde::Serialize, serde::Deserialize)]",
        )
    };
    bench.compare(row, ours, peer).await
}

fn check(server: &Server, package: &Path, attribute: &str) -> Result<Sample> {
    let source: String = (0..MODELS)
        .map(|n| format!("{attribute}\npub struct Model{n} {{ {FIELDS} }}\n"))
        .collect();
    fs::write(package.join("src/lib.rs"), source)?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(["check", "--quiet", "--target-dir", "target"])
        .env("CARGO_INCREMENTAL", "0")
        .current_dir(package);
    let meter = Meter::start(server);
    let output = cargo.output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(meter.stop(MODELS))
}
