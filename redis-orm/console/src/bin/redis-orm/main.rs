//! The `redis-orm` command.

mod args;
mod caches;
mod failure;
mod health;
mod runs;
mod serve;
mod tables;
mod terminal;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use redis_orm::Db;
use redis_orm::redis::TlsCertificates;

use args::{Cli, Command, Server};
use failure::{Failure, Outcome};
use terminal::Terminal;

#[tokio::main]
async fn main() -> ExitCode {
    let cli = Cli::parse();
    let terminal = Terminal { json: cli.json };
    match run(cli, terminal).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal.complain(&failure);
            ExitCode::from(failure.kind as u8)
        }
    }
}

async fn run(cli: Cli, terminal: Terminal) -> Outcome {
    let db = connect(cli.server);
    match cli.command {
        Command::Runs(command) => runs::run(&db.await?, command, terminal).await,
        Command::Tables(command) => tables::run(&db.await?, command, terminal).await,
        Command::Caches(command) => caches::run(&db.await?, command, terminal).await,
        Command::Workers => health::workers(&db.await?, terminal).await,
        Command::Doctor => health::doctor(&db.await?, terminal).await,
        Command::Dashboard(options) => {
            serve::check(&options)?;
            serve::run(db.await?, options, terminal).await
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "redis-orm", &mut script);
            terminal::write(&script)
        }
    }
}

async fn connect(server: Server) -> Outcome<Db> {
    let mut builder = Db::builder(server.url).prefix(server.prefix);
    if let Some(service) = server.sentinel {
        builder = builder.sentinel(service);
    }
    if server.allow_eviction {
        builder = builder.allow_eviction();
    }
    if let Some(path) = server.ca {
        let pem = std::fs::read(&path).map_err(|error| {
            Failure::bad_input(format!("cannot read {}: {error}", path.display()))
        })?;
        builder = builder.tls(TlsCertificates {
            root_cert: Some(pem),
            client_tls: None,
        });
    }
    Ok(server
        .scope
        .iter()
        .fold(builder.connect().await?, |db, name| db.scope(name)))
}
