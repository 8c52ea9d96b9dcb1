//! `redis-orm runs watch`.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use redis_orm::workflow::printable;
use redis_orm::{JobState, Monitor, Run, RunStatus};

use crate::failure::{Failure, Kind, Outcome};
use crate::runs::{JOB_HEADINGS, job_row, progress};
use crate::terminal::{Terminal, unread};

const PAUSE: Duration = Duration::from_millis(250);

/// On a terminal it draws a bar for each job. Elsewhere it prints the run whenever that changes.
pub async fn run(run: &Run, terminal: Terminal) -> Outcome {
    let bars = (io::stdout().is_terminal() && !terminal.json).then(|| Bars::new(run));
    let mut shown = String::new();
    let ended = loop {
        let monitor = run.monitor().await?;
        let state = format!("{monitor:?}");
        match &bars {
            _ if monitor.status.has_ended() => break monitor,
            Some(bars) => bars.draw(&monitor),
            None if state != shown => print(&monitor, terminal)?,
            None => {}
        }
        shown = state;
        tokio::select! {
            () = tokio::time::sleep(PAUSE) => {}
            () = unread() => return Ok(()),
        }
    };
    bars.map_or(Ok(()), |bars| bars.all.clear())?;
    print(&ended, terminal)?;
    match ended.status {
        RunStatus::Finished => Ok(()),
        status => Err(Failure::new(
            Kind::BadNews,
            format!("the run ended as {status}"),
        )),
    }
}

fn print(monitor: &Monitor, terminal: Terminal) -> Outcome {
    terminal.show(monitor, |text| {
        text.line(title(monitor));
        text.row(JOB_HEADINGS);
        monitor.jobs.iter().for_each(|job| job_row(text, job));
        text.line("");
    })
}

fn title(monitor: &Monitor) -> String {
    let waiting = monitor
        .waiting_for
        .as_ref()
        .map(|reason| format!(", waiting for {reason}"));
    format!(
        "{} {} is {}{}",
        monitor.workflow,
        monitor.id,
        monitor.status,
        waiting.unwrap_or_default()
    )
}

struct Bars {
    all: MultiProgress,
    title: ProgressBar,
    jobs: Vec<ProgressBar>,
}

impl Bars {
    fn new(run: &Run) -> Self {
        let all = MultiProgress::with_draw_target(ProgressDrawTarget::stdout());
        let add =
            |template| {
                all.add(ProgressBar::new(1).with_style(
                    ProgressStyle::with_template(template).expect("the template is valid"),
                ))
            };
        let title = add("{msg}");
        let jobs = run
            .graph()
            .jobs
            .iter()
            .map(|job| {
                add("{prefix:24!} {bar:30.cyan/blue} {msg}").with_prefix(printable(&job.name))
            })
            .collect();
        Self { all, title, jobs }
    }

    fn draw(&self, monitor: &Monitor) {
        self.title.set_message(printable(&title(monitor)));
        for (bar, job) in self.jobs.iter().zip(&monitor.jobs) {
            let total = job.total.unwrap_or(job.processed + 1).max(1);
            bar.set_length(total);
            bar.set_position(if job.state == JobState::Succeeded {
                total
            } else {
                job.processed
            });
            bar.set_message(format!("{:9} {}", job.state, progress(job)));
        }
    }
}
