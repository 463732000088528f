//! The one way from a queue to the I/O pool. A `job` is a call on its way there, and `run` takes a
//! batch of them from its stamps to its answers.

mod job;
mod run;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use fileward_core::api::Result;
use fileward_core::batch::busy;
use fileward_core::{Engine, Reason};
use tokio::time::Instant;

pub(crate) use self::job::{Job, Routing};
use crate::admission::Admission;
use crate::closer::Closer;
use crate::pending::Pending;
use crate::pool::Pool;

/// What the handles, the actors and the pool's threads all use.
pub(crate) struct Executor {
    pub engine: Engine,
    pub pool: Pool,
    pub admission: Admission,
    /// Set when no call is to wait for another process any more.
    pub has_stopped_waiting: AtomicBool,
    closer: Closer,
}

impl Executor {
    pub fn new(engine: Engine, io_threads: usize) -> Arc<Self> {
        Arc::new(Self {
            engine,
            pool: Pool::new(io_threads),
            admission: Admission::default(),
            has_stopped_waiting: false.into(),
            closer: Closer::default(),
        })
    }

    /// When a call that starts to wait now gives up. Call it on the actors' thread and clock.
    pub fn deadline(&self) -> Instant {
        const LONGER_THAN_ANY_PROCESS: Duration = Duration::from_secs(1 << 30);
        Instant::now() + self.engine.limits().wait.min(LONGER_THAN_ANY_PROCESS)
    }

    /// Answers a call whose wait has run out before it could start.
    pub fn turn_away(&self, job: Job, reason: Reason) {
        let error = busy(&self.engine, &job.queues(), reason);
        job.refuse(error)();
    }

    /// Runs work that is in no file's queue.
    pub fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let executor = self.clone();
        self.pool.run(move || work(&executor.engine))
    }
}
