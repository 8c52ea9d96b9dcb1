//! How a command ends badly.

use clap::error::ErrorKind;
use redis_orm::Error;
use serde::Serialize;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Serialize)]
pub struct Failure {
    pub error: String,
    pub kind: Kind,
}

/// Each is its exit code.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Failed = 1,
    BadInput = 2,
    NotFound = 3,
    Unreachable = 4,
    BadNews = 5,
}

impl Failure {
    pub fn new(kind: Kind, error: impl ToString) -> Self {
        Self {
            error: error.to_string(),
            kind,
        }
    }

    pub fn bad_input(error: impl ToString) -> Self {
        Self::new(Kind::BadInput, error)
    }

    pub fn not_found(what: &str, id: &str) -> Self {
        Error::not_found(what, id).into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::IsSentinel { server, .. } => {
                return Self::bad_input(format!(
                    "{server} is a Sentinel; name its primary with --sentinel NAME"
                ));
            }
            Error::NotFound { .. } => Kind::NotFound,
            Error::Parse { .. }
            | Error::Encode { .. }
            | Error::Invalid { .. }
            | Error::TooLarge { .. }
            | Error::Config { .. } => Kind::BadInput,
            _ if error.is_outage() => Kind::Unreachable,
            _ => Kind::Failed,
        };
        Self::new(kind, error)
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(Kind::Failed, error)
    }
}

impl From<clap::Error> for Failure {
    fn from(mistake: clap::Error) -> Self {
        if mistake.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
            return Self::bad_input("a subcommand is missing; see --help");
        }
        let prose = mistake.to_string();
        let lines = prose.trim_start_matches("error: ").lines().map(str::trim);
        let cause: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        Self::bad_input(cause.join(" "))
    }
}
