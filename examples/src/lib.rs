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

/// A SQLite database in memory, set up by `schema`.
pub async fn sqlite(schema: &'static str) -> sqlx::Result<sqlx::SqlitePool> {
    // The database lasts as long as its one connection.
    let options = sqlx::sqlite::SqlitePoolOptions::new()
        .max_connections(1)
        .idle_timeout(None)
        .max_lifetime(None);
    let pool = options.connect("sqlite::memory:").await?;
    sqlx::raw_sql(schema).execute(&pool).await?;
    Ok(pool)
}

/// The manual's pages, so that their samples are tested. `.ci/consumer` follows the guide.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../../README.md")]
    struct Readme;
    #[doc = include_str!("../../docs/recipes.md")]
    struct Recipes;
    #[doc = include_str!("../../docs/models.md")]
    struct Models;
    #[doc = include_str!("../../docs/caching.md")]
    struct Caching;
    #[doc = include_str!("../../docs/workflows.md")]
    struct Workflows;
    #[doc = include_str!("../../docs/operations.md")]
    struct Operations;
    #[doc = include_str!("../../docs/console.md")]
    struct Console;
}
