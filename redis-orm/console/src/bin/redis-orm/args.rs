//! The command line.

use std::iter::successors;
use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use redis_orm::RunId;

use crate::caches::Caches;
use crate::listing::{Bulk, Filters, Paging};
use crate::queues::Queues;
use crate::schedules::Schedules;
use crate::tables::Tables;

const EXIT_CODES: &str = "Exit codes:
  0  done
  1  failed, refused or declined
  2  bad arguments or input
  3  not found
  4  Redis is out of reach
  5  bad news: a watched run failed or was stopped, or `status` or `doctor` found a fault";

/// Look at and operate the runs, tables and caches of redis-orm.
#[derive(Parser)]
#[command(name = "redis-orm", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(flatten)]
    pub server: Server,

    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,

    /// Do not ask before removing anything, or acting on many runs
    #[arg(long, short, global = true)]
    yes: bool,

    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// The commands and their options.
    pub fn grammar() -> clap::Command {
        // Of a global option, clap keeps only the values after the last subcommand that has some.
        fn with_scope(command: clap::Command) -> clap::Command {
            let scope = Arg::new("scope")
                .long("scope")
                .value_name("SCOPE")
                .action(ArgAction::Append)
                .help_heading("Connection")
                .help("A scope; give it again for one inside that");
            command.arg(scope).mut_subcommands(with_scope)
        }
        with_scope(Self::command())
    }

    /// Reads this process's arguments.
    pub fn read() -> Result<Self, clap::Error> {
        let matches = Self::grammar().try_get_matches()?;
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.server.scopes = successors(Some(&matches), |level| Some(level.subcommand()?.1))
            .flat_map(|level| level.get_many("scope").unwrap_or_default().cloned())
            .collect();
        Ok(cli)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Server {
    /// The server, a node of the cluster, or a Sentinel
    #[arg(
        long,
        global = true,
        env = "REDIS_URL",
        hide_env_values = true,
        default_value = "redis://127.0.0.1/"
    )]
    pub url: String,

    /// The application's key prefix
    #[arg(long, global = true, default_value = "orm")]
    pub prefix: String,

    /// Every `--scope`, the outermost first.
    #[arg(skip)]
    pub scopes: Vec<String>,

    /// Take the URL as a Sentinel, and follow the primary with this name
    #[arg(long, global = true, value_name = "NAME")]
    pub sentinel: Option<String>,

    /// Log in to the data servers as this user, with the password in `REDIS_PASSWORD`
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,

    /// Trust this PEM certificate in place of the system's
    #[arg(long, global = true, value_name = "FILE")]
    pub ca: Option<PathBuf>,

    /// Show this PEM certificate to the server
    #[arg(long, global = true, value_name = "FILE")]
    pub cert: Option<PathBuf>,

    /// The PEM private key of that certificate
    #[arg(long = "key", global = true, value_name = "FILE")]
    pub private_key: Option<PathBuf>,

    /// The name on the servers' certificates, if it is not the URL's host
    #[arg(long, global = true, value_name = "NAME")]
    pub tls_name: Option<String>,

    /// The `maxmemory-policy` of a server that does not report its own
    #[arg(long, global = true, value_name = "POLICY")]
    pub eviction_policy: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say what holds jobs up
    Status(Reach),
    /// List, start and operate runs
    #[command(subcommand)]
    Runs(Runs),
    /// List, pause and unpause queues
    #[command(subcommand)]
    Queues(Queues),
    /// List and operate schedules
    #[command(subcommand)]
    Schedules(Schedules),
    /// List the limits, with their use
    Limits,
    /// Count the jobs that finished and failed lately
    Throughput {
        /// How far to look back
        #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..=24))]
        hours: u8,
        #[command(flatten)]
        reach: Reach,
    },
    /// Look at tables
    #[command(subcommand)]
    Tables(Tables),
    /// Look at and clear caches
    #[command(subcommand)]
    Caches(Caches),
    /// List the live workers, and the depth of each queue
    Workers,
    /// Check each server's version, eviction policy and persistence, and the commands that the library needs
    Doctor,
    /// Serve the dashboard
    Dashboard(Dashboard),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum Runs {
    /// List runs, newest first
    List {
        #[command(flatten)]
        filters: Filters,
        #[command(flatten)]
        paging: Paging,
    },
    /// List a run's children, oldest first
    Children {
        id: RunId,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a run's jobs, errors and inputs
    Show {
        id: RunId,
        /// Show this job's errors, and its output or items
        #[arg(long)]
        job: Option<String>,
        /// Pass over this many of the job's items, failed items, retrying items and recoverable errors
        #[arg(long, requires = "job", overrides_with = "offset", default_value_t = 0)]
        offset: u32,
    },
    /// Follow a run until it ends
    Watch { id: RunId },
    /// Start a run, and print its id
    Start {
        /// The workflow's stored name
        name: String,
        /// Its inputs, as a JSON object
        #[arg(long, value_name = "JSON", default_value = "{}")]
        input: String,
        /// The id of its linked entity, if that is not simply one of the inputs
        #[arg(long, value_name = "ID")]
        link: Option<String>,
    },
    /// Signal a run's jobs, and start no more
    Stop { id: RunId },
    /// Run the failed and stopped jobs of a run again
    Resume { id: RunId },
    /// Remove a run
    Rm {
        id: RunId,
        #[command(flatten)]
        consent: Consent,
    },
    /// Send a signal to one of a run's waits
    Signal {
        id: RunId,
        /// The name of the wait
        job: String,
        /// The signal
        #[arg(value_name = "JSON", allow_negative_numbers = true)]
        signal: String,
    },
    /// Resume all the failed and stopped runs that match
    ResumeAll(Bulk),
    /// Stop all the runs that match and have not ended
    StopAll(Bulk),
    /// Remove all the runs that match
    RmAll(Bulk),
    /// Print a graph as Mermaid
    Graph {
        /// A workflow's stored name, or a run's id
        name: String,
    },
}

#[derive(Debug, Args)]
pub struct Reach {
    /// Include every scope inside this one, which are found by scanning the server's keys
    #[arg(long)]
    pub all_scopes: bool,
}

#[derive(Args)]
pub struct Consent {
    #[arg(from_global)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Dashboard {
    /// Where to listen; anywhere but loopback needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7070")]
    pub listen: SocketAddr,
    /// The password that browsers must give, of at least 16 characters
    #[arg(long, env = "REDIS_ORM_DASHBOARD_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// A host name to answer at, besides `localhost` and IP addresses
    #[arg(long, value_name = "NAME")]
    pub host: Vec<String>,
}
