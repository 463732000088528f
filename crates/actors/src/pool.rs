//! Threads for blocking I/O, started as they are needed.
//!
//! A task goes to the thread that finished last, whose caches are warm. So calls that come one at
//! a time all run on one thread.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use fileward_core::api::Result;
use fileward_core::batch::panicked;
use parking_lot::Mutex;

use crate::pending::Pending;

/// How long a thread looks out for its next task, if the last one came within this time.
const LOOKOUT: Duration = Duration::from_micros(300);

/// The blocking part of a task, which gives the part that delivers its outcome.
type Task = Box<dyn FnOnce() -> Delivery + Send>;
type Delivery = Box<dyn FnOnce()>;

pub(crate) struct Pool {
    state: Arc<Mutex<State>>,
    max_threads: usize,
}

#[derive(Default)]
struct State {
    /// The way to each thread that has no task, the one that finished last at the end.
    idle: Vec<Sender<Task>>,
    /// Tasks that found all threads busy.
    backlog: VecDeque<Task>,
    threads: usize,
    closed: bool,
}

impl Pool {
    pub fn new(max_threads: usize) -> Self {
        Self { state: Arc::default(), max_threads }
    }

    /// Runs `work` and then `deliver` on a thread of the pool, or drops them if it is closed.
    ///
    /// `deliver` must not block. The thread counts as free while it runs, so that the next task
    /// of a caller whom it wakes comes to the same thread.
    pub fn spawn<T: 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        deliver: impl FnOnce(T) + Send + 'static,
    ) {
        let task: Task = Box::new(move || {
            let outcome = work();
            Box::new(move || deliver(outcome))
        });
        let mut state = self.state.lock();
        if state.closed {
            return;
        }
        let mut thread = state.idle.pop();
        if thread.is_none() && state.threads < self.max_threads {
            thread = self.start_thread();
            state.threads += usize::from(thread.is_some());
        }
        if thread.is_none() && state.threads > 0 {
            return state.backlog.push_back(task);
        }
        drop(state);
        match thread {
            Some(thread) => drop(thread.send(task)),
            // The system has no thread to give: better slow than stuck.
            None => task()(),
        }
    }

    /// Runs `job` on the pool, and gives its result.
    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (responder, pending) = Pending::channel();
        let caught =
            || catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| Err(panicked(&*panic)));
        self.spawn(caught, |result| responder.send(result));
        pending
    }

    /// A new thread, which ends when its sender is dropped unused.
    fn start_thread(&self) -> Option<Sender<Task>> {
        let state = self.state.clone();
        let (first, mut inbox) = crossbeam_channel::bounded::<Task>(1);
        let work = move || {
            let (mut alone, mut in_demand) = (false, false);
            loop {
                let since = Instant::now();
                let Some(task) = next_task(&inbox, alone && in_demand) else { break };
                in_demand = since.elapsed() < LOOKOUT;
                let delivery = catch_unwind(AssertUnwindSafe(task));
                let sender;
                (sender, inbox) = crossbeam_channel::bounded(1);
                alone = state.lock().offer(sender);
                let _ = delivery.and_then(|deliver| catch_unwind(AssertUnwindSafe(deliver)));
            }
        };
        std::thread::Builder::new().name("fileward-io".into()).spawn(work).ok().map(|_| first)
    }

    /// Lets the threads end once they have run what is queued.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        state.idle.clear();
    }
}

impl State {
    /// Gives a thread that is done its next task, now or later. Says whether no other is busy.
    fn offer(&mut self, thread: Sender<Task>) -> bool {
        match self.backlog.pop_front() {
            Some(task) => drop(thread.send(task)),
            None if self.closed => {}
            None => self.idle.push(thread),
        }
        self.idle.len() == self.threads
    }
}

/// With `look_out`, stays awake for a moment first. Waking a thread costs a good part of a small
/// commit, which shows when calls follow each other with no pause.
fn next_task(inbox: &Receiver<Task>, look_out: bool) -> Option<Task> {
    let start = Instant::now();
    while look_out && inbox.is_empty() && start.elapsed() < LOOKOUT {
        std::thread::yield_now();
    }
    inbox.recv().ok()
}
