//! Runs queued calls on the I/O pool. `job` defines a call with its routing, `run` drives a batch
//! of jobs until they are answered, and `review` runs an embedder's hooks.

mod job;
mod review;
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
use crate::runtime::Runtime;

/// What the handles, the actors and the pool's threads all use.
pub(crate) struct Executor {
    pub engine: Engine,
    pub pool: Pool,
    pub admission: Admission,
    /// Set when no call is to wait for another process any more.
    pub has_stopped_waiting: AtomicBool,
    pub closer: Closer,
}

impl Executor {
    pub fn new(engine: Engine, runtime: &Runtime, io_threads: usize) -> Arc<Self> {
        let pool = Pool::new(runtime.workers.clone(), io_threads);
        Arc::new(Self {
            engine,
            closer: Closer { thread: runtime.closing.clone(), pool: pool.clone() },
            pool,
            admission: Admission::default(),
            has_stopped_waiting: false.into(),
        })
    }

    /// Returns the deadline for a call that starts to wait now. Call this on the actors' thread,
    /// whose clock it uses.
    pub fn deadline(&self) -> Instant {
        const LONGER_THAN_ANY_PROCESS: Duration = Duration::from_secs(1 << 30);
        Instant::now() + self.engine.limits().wait.min(LONGER_THAN_ANY_PROCESS)
    }

    /// Answers a call whose wait has run out before it could start.
    pub fn turn_away(&self, job: Job, reason: Reason) {
        let error = busy(&self.engine, &job.queues(), reason);
        job.refuse(error)();
    }

    /// Closes the store whenever it has not been needed for `idle_time`. This never ends.
    pub async fn close_store_when_idle(self: Arc<Self>, idle_time: Duration) {
        loop {
            self.pool.fallen_idle(idle_time).await;
            let executor = self.clone();
            self.pool.clean_up(move || executor.engine.close());
        }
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
