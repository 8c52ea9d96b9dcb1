//! Parts of pages that may take long, such as those that scan the server's keys.
//!
//! Each is made in the background. A page waits for it briefly, and otherwise shows the last one and says how old that is.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use maud::{Markup, html};
use tokio::sync::watch;

use crate::chrome::Page;
use crate::problem::Problem;
use crate::wording::span;

/// How long a page waits for a survey.
const PATIENCE: Duration = Duration::from_millis(50);

/// A survey that takes longer rests for this many times as long, so that an open page costs the server little.
const REST: u32 = 10;

/// The shortest rest. A page asks every second, and so finds the answer at rest before it is sought again.
const SHORTEST_REST: Duration = Duration::from_secs(2);

/// For how long after its rest an answer is still worth showing.
const STALE: Duration = Duration::from_secs(30);

/// How many surveys are kept. The one that was asked for longest ago makes room, and is cancelled.
const KEPT: usize = 32;

#[derive(Clone)]
struct Answer {
    part: Page,
    ended: Instant,
    took: Duration,
}

impl Answer {
    fn rest(&self) -> Duration {
        match self.part.is_ok() && self.took > PATIENCE {
            true => SHORTEST_REST.max(self.took * REST),
            false => Duration::ZERO,
        }
    }
}

#[derive(Clone)]
struct Survey {
    asked: Instant,
    last: Option<Answer>,
    /// The work ends when its last receiver is dropped.
    next: Option<watch::Receiver<Option<Answer>>>,
}

impl Survey {
    /// Takes in the answer of work that has ended, and begins `work` if that is due.
    fn advance(&mut self, work: impl Future<Output = Page> + Send + 'static) {
        self.asked = Instant::now();
        if let Some(ended) = self.next.take_if(|next| next.has_changed().is_err()) {
            self.last = ended.borrow().clone();
        }
        let within = |last: &Answer, more| last.ended.elapsed() < last.rest() + more;
        let rests = (self.last.as_ref()).is_some_and(|last| within(last, Duration::ZERO));
        if self.next.is_some() || rests {
            return;
        }
        self.last.take_if(|last| !within(last, STALE));
        let (sender, receiver) = watch::channel(None);
        self.next = Some(receiver);
        tokio::spawn(async move {
            let started = Instant::now();
            tokio::select! {
                part = work => {
                    let (ended, took) = (Instant::now(), started.elapsed());
                    sender.send_replace(Some(Answer { part, ended, took }));
                }
                () = sender.closed() => {}
            }
        });
    }
}

/// A part of a page, as far as it is known.
pub(crate) struct Surveyed {
    pub(crate) part: Markup,
    /// Whether a newer one is on its way.
    pub(crate) is_pending: bool,
}

impl Surveyed {
    /// The part, in a region that is updated until the answer has come. Then its buttons stay where they are.
    pub(crate) fn once(self, id: &str) -> Markup {
        html! { div id=(id) data-live[self.is_pending] { (self.part) } }
    }
}

#[derive(Default)]
pub(crate) struct Surveys(Mutex<HashMap<String, Survey>>);

impl Surveys {
    /// What `work` gives, or lately gave under the same `key`.
    pub(crate) async fn ask(
        &self,
        key: String,
        work: impl Future<Output = Page> + Send + 'static,
    ) -> Result<Surveyed, Problem> {
        let Survey { last, mut next, .. } = self.advance(key, work);
        if let Some(next) = &mut next
            && let Ok(Ok(fresh)) =
                tokio::time::timeout(PATIENCE, next.wait_for(Option::is_some)).await
            && let Some(Answer { part, .. }) = fresh.clone()
        {
            let (part, is_pending) = (part?, false);
            return Ok(Surveyed { part, is_pending });
        }
        let part = match last {
            None => {
                html! { p.card.empty data-unanswered role="status" { "Looking. With this much stored, it takes a moment." } }
            }
            Some(Answer { part, ended, took }) => html! {
                (part?)
                p.muted.dated { "This took " (span(took)) " to find, and is from " (span(ended.elapsed())) " ago." }
            },
        };
        let is_pending = next.is_some();
        Ok(Surveyed { part, is_pending })
    }

    /// Forgets every answer, since an action may have made any of them wrong.
    pub(crate) fn forget(&self) {
        self.all().clear();
    }

    fn advance(&self, key: String, work: impl Future<Output = Page> + Send + 'static) -> Survey {
        let mut all = self.all();
        if all.len() >= KEPT && !all.contains_key(&key) {
            let oldest = all.values().map(|survey| survey.asked).min();
            all.retain(|_, survey| Some(survey.asked) != oldest);
        }
        let survey = all.entry(key).or_insert(Survey {
            asked: Instant::now(),
            last: None,
            next: None,
        });
        survey.advance(work);
        survey.clone()
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Survey>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
