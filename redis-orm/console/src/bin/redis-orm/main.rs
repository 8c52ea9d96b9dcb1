//! The `redis-orm` command.

mod args;
mod caches;
mod connect;
mod doctor;
mod failure;
mod listing;
mod queues;
mod runs;
mod schedules;
mod serve;
mod tables;
mod terminal;
mod watch;
mod workers;

use std::process::ExitCode;

use args::{Cli, Command};
use failure::Outcome;
use terminal::Terminal;

#[tokio::main]
async fn main() -> ExitCode {
    // Arguments that cannot be read may still ask for JSON.
    let mut options = std::env::args_os().take_while(|arg| arg != "--");
    let terminal = Terminal {
        json: options.any(|arg| arg == "--json"),
    };
    let outcome = match Cli::read() {
        Ok(cli) => run(cli).await,
        Err(mistake) if terminal.json && mistake.use_stderr() => Err(mistake.into()),
        Err(prose) => prose.exit(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            terminal.complain(&failure);
            ExitCode::from(failure.kind as u8)
        }
    }
}

async fn run(cli: Cli) -> Outcome {
    let terminal = Terminal { json: cli.json };
    let (db, place) = (cli.server.connect(), cli.server.place());
    match cli.command {
        Command::Status(reach) => queues::status(&db.await?, reach, terminal).await,
        Command::Queues(command) => queues::run(&db.await?, command, terminal).await,
        Command::Schedules(command) => schedules::run(&db.await?, command, terminal).await,
        Command::Limits => queues::limits(&db.await?, terminal).await,
        Command::Throughput { hours, reach } => {
            queues::throughput(&db.await?, reach, hours, terminal).await
        }
        Command::Runs(command) => runs::run(&db.await?, &place, command, terminal).await,
        Command::Tables(command) => tables::run(&db.await?, command, terminal).await,
        Command::Caches(command) => caches::run(&db.await?, &place, command, terminal).await,
        Command::Workers => workers::workers(&db.await?, terminal).await,
        Command::Doctor => doctor::doctor(cli.server.builder()?, terminal).await,
        Command::Dashboard(options) => {
            serve::check(&options)?;
            serve::run(db.await?, options, terminal).await
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::grammar(), "redis-orm", &mut script);
            terminal::write(&script)
        }
    }
}
