use std::io::{self, BufRead, BufReader};
use std::process::{self, Command, Stdio};
use std::{env, thread};

use tokio::sync::mpsc;

use crate::within;

const ROLE: &str = "REDIS_ORM_TEST_ROLE";

/// The current test, run again in a process of its own. It is killed when this is dropped.
///
/// The test starts with `if let Some(args) = Child::role() { …; return; }`.
#[derive(Debug)]
pub struct Child {
    process: process::Child,
    lines: mpsc::UnboundedReceiver<String>,
}

impl Child {
    /// Starts the child, whose [`role`](Self::role) is `args`. Call it on the test's own thread.
    pub fn spawn(args: &[&str]) -> Self {
        let test = thread::current()
            .name()
            .expect("a test's thread has its name")
            .to_owned();
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", &test, "--nocapture"])
            .env(ROLE, args.join("\n"));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (printed, lines) = mpsc::unbounded_channel();
        let stdout = BufReader::new(process.stdout.take().unwrap());
        thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| printed.send(line))
        });
        Self { process, lines }
    }

    /// In a child, its arguments; and the child will exit if its parent dies. In the test itself, `None`.
    pub fn role() -> Option<Vec<String>> {
        let args = env::var(ROLE).ok()?;
        thread::spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            process::exit(1);
        });
        Some(args.split('\n').map(str::to_owned).collect())
    }

    /// Waits for the child to print a line that holds `marker`, and gives what follows it.
    pub async fn expect(&mut self, marker: &str) -> String {
        loop {
            let line = within(marker, self.lines.recv()).await;
            let line =
                line.unwrap_or_else(|| panic!("the child ended without printing {marker:?}"));
            if let Some((_, rest)) = line.split_once(marker) {
                return rest.trim().to_owned();
            }
        }
    }

    /// Whether it has ended.
    pub fn has_exited(&mut self) -> bool {
        self.process.try_wait().unwrap().is_some()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// `SIGSTOP`.
    pub fn freeze(&self) {
        signal("STOP", self.process.id());
    }

    /// `SIGCONT`.
    pub fn thaw(&self) {
        signal("CONT", self.process.id());
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

pub(crate) fn signal(name: &str, pid: u32) {
    let status = Command::new("/bin/sh")
        .args(["-c", &format!("kill -{name} {pid}")])
        .status()
        .unwrap();
    assert!(status.success());
}
