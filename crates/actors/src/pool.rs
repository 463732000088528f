//! One instance's share of the threads for blocking I/O.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use fileward_core::api::Result;
use fileward_core::batch::panicked;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::pending::Pending;
use crate::workers::{Owner, Task, Workers};

#[derive(Clone)]
pub(crate) struct Pool(Arc<Share>);

struct Share {
    workers: Arc<Workers>,
    owner: Owner,
    closed: AtomicBool,
    /// When the last task ended.
    last_used: Mutex<Instant>,
    used: Notify,
}

impl Pool {
    pub fn new(workers: Arc<Workers>, max_threads: usize) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(Arc::new(Share {
            workers,
            owner: Owner { id: NEXT.fetch_add(1, Relaxed), max_threads },
            closed: false.into(),
            last_used: Instant::now().into(),
            used: Notify::new(),
        }))
    }

    /// Runs `work` and then `deliver` on a thread of the pool, or drops them if it is closed.
    ///
    /// `deliver` must not block, because the thread already counts as free while it runs. That way,
    /// the next task of the caller that it wakes goes to the same thread.
    pub fn spawn<T: 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
        deliver: impl FnOnce(T) + Send + 'static,
    ) {
        let share = self.0.clone();
        let task: Task = Box::new(move || {
            let outcome = work();
            *share.last_used.lock() = Instant::now();
            share.used.notify_one();
            Box::new(move || deliver(outcome))
        });
        self.submit(task, false);
    }

    /// Runs `job` on the pool, and gives its result.
    pub fn run<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (responder, pending) = Pending::channel();
        self.spawn(|| caught(job), |result| responder.send(result));
        pending
    }

    /// Runs `work`, which closes descriptors, ahead of the tasks that would open more. This does
    /// not reset the pool's idle time.
    pub fn clean_up(&self, work: impl FnOnce() + Send + 'static) {
        let task: Task = Box::new(move || {
            work();
            Box::new(|| ())
        });
        self.submit(task, true);
    }

    /// Runs a `job` that leaves nothing open. This does not reset the pool's idle time, so a job
    /// that repeats does not keep the store open.
    pub fn poll<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let (responder, pending) = Pending::channel();
        let task: Task = Box::new(move || {
            let result = caught(job);
            Box::new(move || responder.send(result))
        });
        self.submit(task, false);
        pending
    }

    fn submit(&self, task: Task, is_urgent: bool) {
        if !self.0.closed.load(Relaxed) {
            self.0.workers.submit(self.0.owner, task, is_urgent);
        }
    }

    /// Waits until the pool has been used and has then been idle for `time`.
    pub async fn fallen_idle(&self, time: Duration) {
        self.0.used.notified().await;
        let left = || time.checked_sub(self.0.last_used.lock().elapsed());
        while let Some(left) = left() {
            tokio::time::sleep(left).await;
        }
    }

    /// Takes no more tasks. Those that are queued still run.
    pub fn close(&self) {
        self.0.closed.store(true, Relaxed);
    }
}

fn caught<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|panic| Err(panicked(&*panic)))
}
