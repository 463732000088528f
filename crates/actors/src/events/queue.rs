//! The events that wait for one subscriber. Adding never blocks: a full queue drops its oldest.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::task::{Context, Poll};

use futures_util::task::AtomicWaker;
use parking_lot::Mutex;

use super::Event;

pub(super) struct Queue {
    capacity: usize,
    state: Mutex<State>,
    waker: AtomicWaker,
    is_abandoned: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
}

#[derive(Default)]
struct State {
    events: VecDeque<Event>,
    has_dropped: bool,
    is_closed: bool,
}

impl Queue {
    pub fn new(capacity: usize) -> Self {
        let (state, waker, is_abandoned) = Default::default();
        Self { capacity: capacity.max(1), state, waker, is_abandoned }
    }

    pub fn extend(&self, events: impl Iterator<Item = Event>) {
        for event in events {
            let mut state = self.state.lock();
            if state.events.len() == self.capacity {
                state.events.pop_front();
                state.has_dropped = true;
            }
            state.events.push_back(event);
            drop(state);
            self.waker.wake();
        }
    }

    /// Ends the stream, after the events that it holds.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.waker.wake();
    }

    /// Sets a check for whether the subscriber has gone. An actor does not announce that it has
    /// stopped, so it has to be asked.
    pub fn close_when(&self, is_abandoned: impl Fn() -> bool + Send + Sync + 'static) {
        let _ = self.is_abandoned.set(Box::new(is_abandoned));
    }

    pub fn is_wanted(&self) -> bool {
        !self.state.lock().is_closed && !self.is_abandoned.get().is_some_and(|ask| ask())
    }

    pub fn poll_next(&self, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.waker.register(context.waker());
        let mut state = self.state.lock();
        if std::mem::take(&mut state.has_dropped) {
            let reason = "More events came than the subscriber took.".into();
            return Poll::Ready(Some(Event::Missed { reason }));
        }
        match state.events.pop_front() {
            None if !state.is_closed => Poll::Pending,
            next => Poll::Ready(next),
        }
    }
}
