//! Runs one batch: fetches its sessions' stamps, steps it on the pool, and delivers its answers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fileward_core::api::{Detail, Error};
use fileward_core::batch::{Batch, Progress, Queue, State};
use fileward_core::{Key, Stamp};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::review::review;
use super::{Executor, Job, Routing};
use crate::session::Session;
use crate::waiting::SharedWaiting;

/// How often a batch may retry at once, even past its deadline. A recovery or another program's
/// write calls for such a retry.
const FREE_TRIES: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

/// A batch, as it goes to the pool and back.
struct Running {
    batch: Batch<Routing>,
    sessions: Vec<Arc<Session>>,
    /// What waits behind it, if it is in a single queue.
    waiting: Option<SharedWaiting>,
    moved: Vec<Job>,
}

/// Hands a batch the calls that join it, and notes their sessions.
struct Latecomers<'a> {
    executor: &'a Executor,
    waiting: Option<&'a SharedWaiting>,
    sessions: &'a mut Vec<Arc<Session>>,
}

impl Queue<Routing> for Latecomers<'_> {
    fn take_if(&mut self, fits: &dyn Fn(&Job) -> bool) -> Option<(Job, Vec<Option<Stamp>>)> {
        let may_start = |job: &Job| fits(job) && !self.executor.admission.has_given_up();
        let (job, stamps) = self.waiting?.lock().take_if(may_start)?;
        self.sessions.extend(job.tag.session.clone());
        Some((job, stamps))
    }
}

impl Executor {
    /// Runs and answers `jobs`, which are at the front of the same queues, and any that join them
    /// from `waiting`. Returns those whose paths now lead to other files. The queues must stay
    /// stopped until this returns.
    pub async fn run(self: Arc<Self>, jobs: Vec<Job>, waiting: Option<SharedWaiting>) -> Vec<Job> {
        self.admission.batches.fetch_add(1, Relaxed);
        let mut sessions: Vec<_> = jobs.iter().filter_map(|job| job.tag.session.clone()).collect();
        sessions.sort_unstable_by_key(Arc::as_ptr);
        sessions.dedup_by_key(|session| Arc::as_ptr(session));
        let (calls, mut batch) = (jobs.len(), Batch::new(jobs));
        let span =
            tracing::debug_span!("batch", path = ?batch.keys().first().map(Key::path), calls);

        // The stamps are fetched only now, so that they reflect the previous batch.
        let asked: Vec<_> =
            sessions.iter().map(|session| session.mailbox.stamps(batch.keys())).collect();
        for (session, stamps) in sessions.iter().zip(asked) {
            batch.give_stamps(&session.caller, stamps.await.unwrap_or_default());
        }

        let (mut running, mut tries) =
            (Box::new(Running { batch, sessions, waiting, moved: Vec::new() }), 0);
        loop {
            let (executor, span, (done, stepped)) =
                (self.clone(), span.clone(), oneshot::channel());
            let now = (tries >= FREE_TRIES).then(Instant::now);
            let gives_up = self.has_stopped_waiting.load(Relaxed);
            let overdue = move |call: &Routing| {
                now.is_some_and(|now| call.is_overdue(now) || gives_up && call.deadline.is_some())
            };
            let step =
                move || (span.in_scope(|| running.step(&executor, overdue)), running, executor);
            // Answering from the pool's thread spares the caller a wake-up of the actors' thread.
            self.pool.spawn(step, |(mut progress, mut running, executor)| {
                let replaced = progress.replaced.take();
                executor
                    .admission
                    .waiting_micros
                    .fetch_add(progress.waiting.as_micros() as u64, Relaxed);
                executor
                    .admission
                    .committing_micros
                    .fetch_add(progress.committing.as_micros() as u64, Relaxed);
                running.deliver(progress);
                let _ = done.send(running);
                replaced.into_iter().for_each(|file| executor.closer.close(file));
            });
            let Ok(back) = stepped.await else { return Vec::new() };
            running = back;
            match running.batch.state() {
                State::Done => return running.moved,
                State::Reviewing => {
                    let files = running.batch.proposed();
                    let Some(call) = running.batch.under_review() else { continue };
                    let files = review(&self, call, files).await;
                    if let Some(refusal) = running.batch.reviewed(files) {
                        refusal();
                        return Vec::new();
                    }
                }
                State::Ready | State::Isolating => tries = 0,
                State::Waiting(reason) => {
                    tries += 1;
                    if reason.is_contention() || tries > FREE_TRIES {
                        tokio::time::sleep(LONGEST_PAUSE.min(Duration::from_micros(20) * tries))
                            .await;
                    }
                }
            }
        }
    }
}

impl Running {
    /// Takes the batch one step further, or refuses it past a shutdown's deadline. It blocks.
    fn step(
        &mut self,
        executor: &Executor,
        overdue: impl Fn(&Routing) -> bool,
    ) -> Progress<Routing> {
        const TOO_LATE: &str =
            "This fileward was shut down before the call could start. Nothing was changed.";
        let Self { batch, sessions, waiting, .. } = self;
        // Only the release of a lock has no deadline, and it must not be given up.
        let refuse = || {
            batch.give_up(&Error::Cancelled(Detail::new(TOO_LATE)), |call| call.deadline.is_some())
        };
        let refused = executor.admission.has_given_up().then(refuse).flatten();
        let mut latecomers = Latecomers { executor, waiting: waiting.as_ref(), sessions };
        refused.unwrap_or_else(|| batch.step(&executor.engine, &mut latecomers, overdue))
    }

    fn deliver(&mut self, progress: Progress<Routing>) {
        // Stamps are updated before the answers go out, so that a session's next call sees them.
        for (caller, key, stamp) in progress.stamps {
            let session =
                self.sessions.iter().find(|session| Arc::ptr_eq(&session.caller, &caller));
            session
                .into_iter()
                .for_each(|session| session.mailbox.set_stamp(key.clone(), stamp.clone()));
        }
        if self.batch.state() == State::Done {
            self.sessions.clear();
        }
        self.moved.extend(progress.moved);
        progress.answers.into_iter().for_each(|answer| answer());
    }
}
