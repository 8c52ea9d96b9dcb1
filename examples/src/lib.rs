//! Runnable programs that use redis-orm are in `src/bin`. Run one with `cargo run --bin NAME`.

use std::process::Command;

/// Runs an example, and gives what it printed. It panics if the example fails.
pub fn output_of(program: &str) -> String {
    let output = Command::new(program)
        .env_remove("REDIS_URL")
        .output()
        .unwrap();
    let (stdout, stderr) = (
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr),
    );
    assert!(
        output.status.success(),
        "{program} failed:\n{stdout}{stderr}"
    );
    stdout.into_owned()
}
