//! Bounding what one connection has in flight.
//!
//! What has not been sent cannot be in doubt, so under overload requests wait here and not in the
//! server's queue. Each request takes a [`Position`] in the stream of all that is sent. Replies come in
//! order, so any reply frees everything before it. Permits would not do: a future that its owner has
//! stopped polling would keep its permit, and could block that same owner's next call.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// What is sent together counts once, and once more for each so many requests and each so many bytes.
const REQUESTS_PER_UNIT: usize = 4;
const BYTES_PER_UNIT: usize = 8 << 10;

/// The most in flight: 512 requests, or 4 MiB. A connection whose replies come slowly is allowed less.
const WIDEST: u64 = 512;
const NARROWEST: u64 = 16;

/// The units that had been let in, up to and including some request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::conn) struct Position(u64);

pub(super) struct Window(Mutex<State>);

struct State {
    width: u64,
    let_in: u64,
    answered: u64,
    /// What was in flight when the window was last narrowed. Its slowness has been allowed for.
    narrowed_at: u64,
    waiting: VecDeque<(u64, oneshot::Sender<Position>)>,
}

impl Window {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State {
            width: WIDEST,
            let_in: 0,
            answered: 0,
            narrowed_at: 0,
            waiting: VecDeque::new(),
        }))
    }

    /// Lets in so many requests of so many bytes together, or else gives where to wait for that.
    pub(super) fn enter(
        &self,
        requests: usize,
        bytes: usize,
    ) -> Result<Position, oneshot::Receiver<Position>> {
        let (units, mut state) = (
            (1 + requests / REQUESTS_PER_UNIT + bytes / BYTES_PER_UNIT) as u64,
            self.0.lock(),
        );
        if state.waiting.is_empty() && state.has_room() {
            state.let_in += units;
            return Ok(Position(state.let_in));
        }
        let (sender, receiver) = oneshot::channel();
        state.waiting.push_back((units, sender));
        Err(receiver)
    }

    /// The position of the last request that was let in.
    pub(super) fn end(&self) -> Position {
        Position(self.0.lock().let_in)
    }

    /// Takes note of a reply, and lets in the requests that it makes room for.
    pub(super) fn answered(&self, Position(position): Position, slowly: bool) {
        let mut state = self.0.lock();
        if !slowly {
            state.width = WIDEST.min(state.width + 1);
        } else if position > state.narrowed_at {
            (state.width, state.narrowed_at) = (NARROWEST.max(state.width / 2), state.let_in);
        }
        state.answered = state.answered.max(position);
        while state.has_room()
            && let Some((units, caller)) = state.waiting.pop_front()
        {
            if caller.send(Position(state.let_in + units)).is_ok() {
                state.let_in += units;
            }
        }
    }

    pub(super) fn has_waiters(&self) -> bool {
        !self.0.lock().waiting.is_empty()
    }

    /// Turns away the requests that wait.
    pub(super) fn turn_away(&self) {
        self.0.lock().waiting.clear();
    }
}

impl State {
    fn has_room(&self) -> bool {
        self.let_in - self.answered < self.width
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(window: &Window, bytes: usize) -> (Vec<Position>, oneshot::Receiver<Position>) {
        let mut positions = Vec::new();
        loop {
            match window.enter(1, bytes) {
                Ok(position) => positions.push(position),
                Err(waiter) => return (positions, waiter),
            }
        }
    }

    #[test]
    fn it_bounds_calls_and_bytes() {
        assert_eq!(fill(&Window::new(), 10).0.len(), 512);
        assert_eq!(fill(&Window::new(), 1 << 20).0.len(), 4);
    }

    #[test]
    fn a_reply_frees_all_before_it_for_the_waiters_that_are_left_in_order() {
        let window = Window::new();
        let (positions, gone) = fill(&window, 0);
        let mut waiters = [0; 3].map(|bytes| window.enter(1, bytes).unwrap_err());
        drop(gone);
        window.answered(positions[1], false);
        assert_eq!(
            waiters.each_mut().map(|waiter| waiter.try_recv().is_ok()),
            [true, true, false]
        );
    }

    #[test]
    fn slow_replies_halve_it_once_for_all_that_was_in_flight() {
        let window = Window::new();
        let (positions, _) = fill(&window, 0);
        for position in positions {
            window.answered(position, true);
        }
        assert_eq!(fill(&window, 0).0.len(), 256);
    }
}
