//! A future that needs no runtime, because the thread that wakes it polls it.

use std::cell::{Cell, RefCell};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};
use std::task::{Context, Wake};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::{Mutex, ReentrantMutex};

/// A running future. Only its wakers keep it alive.
pub(crate) struct Task(ReentrantMutex<State>);

struct State {
    future: RefCell<Option<BoxFuture<'static, ()>>>,
    is_woken: Cell<bool>,
}

impl Task {
    pub fn start(future: impl Future<Output = ()> + Send + 'static) -> Arc<Self> {
        // As with any actor, a panic closes the mailbox and does not reach the sender.
        let future = AssertUnwindSafe(future).catch_unwind().map(drop);
        // Once the waking task has used up its budget, tokio would delay wake-ups until it yields.
        let future = RefCell::new(Some(Box::pin(tokio::task::unconstrained(future)) as _));
        let task = Arc::new(Self(ReentrantMutex::new(State { future, is_woken: false.into() })));
        task.clone().wake();
        task
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        let (state, waker) = (self.0.lock(), self.clone().into());
        state.is_woken.set(true);
        // If the future has woken itself, the loop below is already running, and polls it again.
        let Ok(mut slot) = state.future.try_borrow_mut() else { return };
        while state.is_woken.take() {
            slot.take_if(|future| {
                future.as_mut().poll(&mut Context::from_waker(&waker)).is_ready()
            });
        }
    }
}

/// The tasks that empty one instance's mailboxes.
#[derive(Default)]
pub(crate) struct Mailboxes(Mutex<Vec<Weak<Task>>>);

impl Mailboxes {
    pub fn add(&self, task: &Arc<Task>) {
        let mut tasks = self.0.lock();
        if tasks.len() == tasks.capacity() {
            tasks.retain(|task| task.strong_count() > 0);
        }
        tasks.push(Arc::downgrade(task));
    }

    /// Makes the calls of all messages that have been sent. A sender may have left its message to
    /// another thread, which was emptying the mailbox at that moment.
    pub fn empty(&self) {
        let tasks: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        tasks.into_iter().for_each(Task::wake);
    }
}
