//! Printing and asking. Stored text reaches the terminal only through `printable`.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use redis_orm::workflow::printable;
use redis_orm_console::wording::{DAY, span, stamp};
use serde::Serialize;
use tabwriter::TabWriter;
use tokio::sync::Notify;

use crate::args::Consent;
use crate::failure::{Failure, Kind, Outcome};

/// Told when a write to standard output finds no reader.
static UNREAD: Notify = Notify::const_new();

#[derive(Clone, Copy)]
pub struct Terminal {
    pub json: bool,
}

/// Lines for people. Neighbouring rows are aligned in columns.
#[derive(Default)]
pub struct Text(String);

/// `text.row([…])` for cells of different types.
macro_rules! row {
    ($text:expr $(, $cell:expr)* $(,)?) => { $text.row([$($cell.to_string()),*]) };
}
pub(crate) use row;

impl Text {
    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<str>>) {
        let cells: Vec<_> = cells
            .into_iter()
            .map(|cell| printable(cell.as_ref()))
            .collect();
        self.0 += &cells.join("\t");
        self.0.push('\n');
    }

    pub fn line(&mut self, line: impl Display) {
        row!(self, line);
    }

    /// Says how to get the next page, if there is one.
    pub fn more(&mut self, cursor: Option<impl Display>) {
        if let Some(cursor) = cursor {
            self.line(format!("There are more: add --after {cursor}"));
        }
    }

    /// A row of headings, after an empty line unless it is the first.
    pub fn headings(&mut self, headings: &[&str]) {
        if !self.0.is_empty() {
            self.line("");
        }
        self.row(headings);
    }
}

impl Terminal {
    /// Prints `value` as one line of JSON, or what `describe` writes.
    pub fn show(self, value: &impl Serialize, describe: impl FnOnce(&mut Text)) -> Outcome {
        if self.json {
            return write(json(value)?.as_bytes());
        }
        let (mut text, mut aligned) = (Text::default(), Vec::new());
        describe(&mut text);
        let mut columns = TabWriter::new(&mut aligned);
        columns.write_all(text.0.as_bytes())?;
        columns.flush()?;
        let lines: String = String::from_utf8_lossy(&aligned)
            .lines()
            .flat_map(|line| [line.trim_end(), "\n"])
            .collect();
        write(lines.as_bytes())
    }

    /// Says that a queue or a schedule is now paused, or that it is not.
    pub fn show_paused(self, name: &str, paused: bool) -> Outcome {
        let state = if paused { "paused" } else { "not paused" };
        let shown = serde_json::json!({ "name": name, "paused": paused });
        self.show(&shown, |text| text.line(format!("{name} is {state}")))
    }

    pub fn complain(self, failure: &Failure) {
        let line = match json(failure) {
            Ok(json) if self.json => json,
            _ => format!("error: {}\n", printable(&failure.error)),
        };
        // If nobody reads this, the exit code still tells.
        let _ = io::stderr().write_all(line.as_bytes());
    }
}

fn json(value: &impl Serialize) -> io::Result<String> {
    // Stored JSON may span lines. Inside a string, these three are always escaped.
    Ok(printable(&serde_json::to_string(value)?.replace(['\n', '\r', '\t'], " ")) + "\n")
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn write(bytes: &[u8]) -> Outcome {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => UNREAD.notify_one(),
        written => written?,
    }
    Ok(())
}

/// Waits until standard output has lost its reader. Linux tells at once, others at the next write.
pub async fn unread() {
    #[cfg(target_os = "linux")]
    {
        use std::os::fd::AsFd;
        use tokio::{io::Interest, net::unix::pipe::Sender};

        // The checked constructor would make standard output non-blocking.
        let copy = io::stdout().as_fd().try_clone_to_owned();
        if let Ok(out) = copy.and_then(Sender::from_owned_fd_unchecked) {
            return tokio::select! {
                _ = out.ready(Interest::ERROR) => {}
                () = UNREAD.notified() => {}
            };
        }
    }
    UNREAD.notified().await;
}

impl Consent {
    pub fn ask(&self, question: impl Display) -> Outcome {
        if self.yes {
            return Ok(());
        }
        write!(io::stderr(), "{} [y/N] ", printable(&question.to_string()))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()) {
            return Ok(());
        }
        Err(Failure::new(
            Kind::Failed,
            "nothing was changed; answer `y`, or pass --yes",
        ))
    }
}

pub fn time(at: impl Into<Option<SystemTime>>) -> String {
    or_dash(at.into().map(stamp))
}

/// The time that is left, with the date if that is more than a day away.
pub fn lifetime(millis: Option<u64>) -> String {
    or_dash(
        millis
            .map(Duration::from_millis)
            .map(|left| match left < DAY {
                true => span(left),
                false => format!("{} ({})", span(left), stamp(SystemTime::now() + left)),
            }),
    )
}

pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".to_owned(), |value| value.to_string())
}

/// The start of a long value, for a cell.
pub fn brief(text: &str) -> String {
    let mut chars = text.chars();
    let start: String = chars.by_ref().take(60).collect();
    if chars.next().is_some() {
        start + "…"
    } else {
        start
    }
}
