//! The threads for blocking I/O that all instances share, and the choice of whose task runs next.
//!
//! Threads start as they are needed, and end when idle. A task goes to the thread that finished
//! last, whose caches are warm. So calls that come one at a time all run on one thread.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use parking_lot::Mutex;

use crate::threads::Threads;

/// How many threads are open to any task, unless an instance asks for more.
pub(crate) const COMMON: usize = 16;
/// Extra threads, only for instances that have no task running. A task cannot be taken off its
/// thread, so these keep the other instances going while up to this many are stuck.
const RESERVED: usize = 3;
const IDLE_TIME: Duration = Duration::from_secs(2);
/// An owner keeps its turn for this long. Only some stores can stay open, so if each turn were one
/// task, a burst over many roots would reopen a store for every task.
const TURN: Duration = Duration::from_millis(20);

/// The blocking part of a task. It returns a function that delivers the outcome.
pub(crate) type Task = Box<dyn FnOnce() -> Box<dyn FnOnce()> + Send>;

/// Whose task it is, and how many threads that owner may use at once.
#[derive(Clone, Copy)]
pub(crate) struct Owner {
    pub id: u64,
    pub max_threads: usize,
}

pub(crate) struct Workers {
    name: &'static str,
    threads: Arc<Threads>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By owner, for those with a task that waits or runs.
    queues: HashMap<u64, Queue>,
    /// The owners with a task that waits, in the order of their turns.
    turns: VecDeque<u64>,
    /// The threads that have no task, in the order that they finished.
    idle: Vec<(ThreadId, Worker)>,
    busy: usize,
    /// The largest `max_threads` so far.
    widest: usize,
    closed: bool,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Task>,
    running: usize,
    max_threads: usize,
    turn_began: Option<Instant>,
}

/// The channel to a thread. The thread ends when this is dropped, so it is sent along with each
/// task and then put back in `State::idle`.
struct Worker(Sender<(Task, u64, Worker)>);

impl Workers {
    pub fn new(name: &'static str, threads: Arc<Threads>) -> Arc<Self> {
        Arc::new(Self { name, threads, state: Mutex::default() })
    }

    /// Queues `task`, ahead of all others if it `is_urgent`. After [`Self::close`] it is dropped.
    pub fn submit(self: &Arc<Self>, owner: Owner, task: Task, is_urgent: bool) {
        let mut state = self.state.lock();
        if state.closed {
            return;
        }
        state.push(owner, task, is_urgent);
        self.assign(&mut state);
        if state.busy == 0
            && let Some(turn) = state.next_turn()
        {
            // No thread could be started, so run the task here rather than leave it stuck.
            let (task, owner) = state.start(turn);
            state.finish(owner);
            drop(state);
            task()();
        }
    }

    /// Lets the threads end once they have run what is queued.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.closed = true;
        state.idle.clear();
    }

    /// Gives a thread to each task that may start.
    fn assign(self: &Arc<Self>, state: &mut State) {
        while let Some(turn) = state.next_turn()
            && let Some(worker) = state.idle.pop().map(|it| it.1).or_else(|| self.start_thread())
        {
            let (task, owner) = state.start(turn);
            let _ = worker.0.clone().send((task, owner, worker));
        }
    }

    fn start_thread(self: &Arc<Self>) -> Option<Worker> {
        let (workers, (sender, inbox)) = (self.clone(), crossbeam_channel::bounded(1));
        self.threads.start(self.name, move || workers.work(&inbox)).ok()?;
        Some(Worker(sender))
    }

    fn work(self: &Arc<Self>, inbox: &Receiver<(Task, u64, Worker)>) {
        loop {
            let (task, owner, worker) = match inbox.recv_timeout(IDLE_TIME) {
                Ok(next) => next,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    // If a task has come meanwhile, this thread is no longer listed and stays.
                    let own = std::thread::current().id();
                    self.state.lock().idle.retain(|(id, _)| *id != own);
                    continue;
                }
            };
            let delivery = catch_unwind(AssertUnwindSafe(task));
            let mut state = self.state.lock();
            state.finish(owner);
            state.idle.push((std::thread::current().id(), worker));
            self.assign(&mut state);
            if state.closed {
                state.idle.clear();
            }
            drop(state);
            let _ = delivery.and_then(|deliver| catch_unwind(AssertUnwindSafe(deliver)));
        }
    }
}

impl State {
    fn push(&mut self, owner: Owner, task: Task, is_urgent: bool) {
        self.widest = self.widest.max(owner.max_threads);
        let queue = self.queues.entry(owner.id).or_default();
        queue.max_threads = owner.max_threads;
        if is_urgent {
            queue.waiting.push_front(task);
            return self.put_first(owner.id);
        }
        if queue.waiting.is_empty() {
            self.turns.push_back(owner.id);
        }
        queue.waiting.push_back(task);
    }

    /// The place in `turns` of the first owner with the fewest threads, if it may have another.
    fn next_turn(&self) -> Option<usize> {
        let common = self.widest.max(COMMON);
        let queues = || self.turns.iter().map(|id| &self.queues[id]).enumerate();
        // Few owners can have a thread, so neither search is long.
        if let Some((turn, _)) = queues().find(|(_, queue)| queue.running == 0) {
            return (self.busy < common + RESERVED).then_some(turn);
        }
        let open = queues().filter(|(_, it)| self.busy < common && it.running < it.max_threads);
        open.min_by_key(|(_, queue)| queue.running).map(|(turn, _)| turn)
    }

    fn start(&mut self, turn: usize) -> (Task, u64) {
        let owner = self.turns.remove(turn).expect("the turn was just found");
        let queue = self.queues.get_mut(&owner).expect("an owner with a turn has a queue");
        let task = queue.waiting.pop_front().expect("an owner with a turn has a task");
        if !queue.waiting.is_empty() {
            self.turns.push_back(owner);
        }
        queue.turn_began.get_or_insert_with(Instant::now);
        queue.running += 1;
        self.busy += 1;
        (task, owner)
    }

    fn finish(&mut self, owner: u64) {
        let queue = self.queues.get_mut(&owner).expect("an owner with a thread has a queue");
        queue.running -= 1;
        self.busy -= 1;
        queue.turn_began.take_if(|began| began.elapsed() > TURN);
        if queue.running == 0 && queue.waiting.is_empty() {
            self.queues.remove(&owner);
        } else if queue.turn_began.is_some() && !queue.waiting.is_empty() {
            self.put_first(owner);
        }
    }

    fn put_first(&mut self, owner: u64) {
        self.turns.retain(|id| *id != owner);
        self.turns.push_front(owner);
    }
}
