//! A private server that cannot outlive the process that started it.

use std::ffi::OsStr;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use tempfile::TempDir;

use crate::{Error, Result};

const START_TIMEOUT: Duration = Duration::from_secs(20);

/// Runs a command until standard input closes, which happens however the parent ends. If the
/// parent could not say `keep` first, it has died, and the directory is removed for it.
const WARDEN: &str =
    r#""$@" >log 2>&1 & read -r word; kill -9 $!; wait; [ "$word" = keep ] || rm -rf "$PWD""#;

/// A server process, killed when this is dropped or this process dies.
#[derive(Debug)]
pub struct ServerProcess(Child);

impl ServerProcess {
    /// Starts the server in `dir`, a directory of its own, where it writes to `log`.
    pub fn spawn(dir: &Path, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Self> {
        let mut warden = Command::new("/bin/sh");
        warden
            .args(["-c", WARDEN, "sh"])
            .arg(find_server()?)
            .args(args)
            .current_dir(dir);
        // In a group of its own, the server outlasts a Ctrl-C while the application shuts down.
        warden
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        warden.spawn().map(Self).map_err(cannot_start)
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        if let Some(mut stdin) = self.0.stdin.take() {
            let _ = io::Write::write_all(&mut stdin, b"keep\n");
        }
        let _ = self.0.wait();
    }
}

fn find_server() -> Result<PathBuf> {
    let chosen = env::var_os("REDIS_ORM_SERVER").filter(|name| !name.is_empty());
    let names = chosen.clone().map_or_else(
        || vec!["redis-server".into(), "valkey-server".into()],
        |name| vec![name],
    );
    let found = names.iter().find_map(|name| which::which(name).ok());
    found.ok_or_else(|| match chosen {
        Some(name) => Error::config(format!("REDIS_ORM_SERVER is {name:?}, which is not a program")),
        None => Error::config(
            "neither `redis-server` nor `valkey-server` is installed; run `sudo apt-get install redis-server`, \
             `sudo dnf install valkey` or `brew install redis`",
        ),
    })
}

fn cannot_start(reason: impl std::fmt::Display) -> Error {
    Error::config(format!("cannot start a temporary server: {reason}"))
}

pub(crate) struct Temporary {
    // Dropped before its directory.
    _process: ServerProcess,
    dir: TempDir,
}

impl Temporary {
    pub(crate) async fn start() -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("redis-orm-")
            .tempdir()
            .map_err(cannot_start)?;
        let args = [
            "--port",
            "0",
            "--unixsocket",
            "socket",
            "--unixsocketperm",
            "700",
            "--save",
            "",
        ];
        let server = Self {
            _process: ServerProcess::spawn(dir.path(), args)?,
            dir,
        };
        let started = Instant::now();
        while let Err(error) = UnixStream::connect(server.socket()) {
            if error.kind() == io::ErrorKind::InvalidInput || started.elapsed() > START_TIMEOUT {
                let log = fs::read_to_string(server.dir.path().join("log")).unwrap_or_default();
                return Err(cannot_start(format_args!("{error}\n{log}")));
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        Ok(server)
    }

    fn socket(&self) -> PathBuf {
        self.dir.path().join("socket")
    }

    pub(crate) fn url(&self) -> String {
        const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/');
        format!(
            "unix://{}",
            percent_encode(self.socket().as_os_str().as_encoded_bytes(), PATH)
        )
    }
}
