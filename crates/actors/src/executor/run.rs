//! Runs one batch: fetches its sessions' stamps, steps it on the pool, and delivers its answers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fileward_core::Key;
use fileward_core::batch::{Batch, Progress, State};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::review::review;
use super::{Executor, Job, Routing};
use crate::session::Session;

/// How often a batch may retry at once, even past its deadline. A recovery or another program's
/// write calls for such a retry.
const FREE_TRIES: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

/// A batch, as it goes to the pool and back.
struct Running {
    batch: Batch<Routing>,
    sessions: Vec<Arc<Session>>,
    moved: Vec<Job>,
}

impl Executor {
    /// Runs and answers `jobs`, which are at the front of the same queues. Returns those whose
    /// paths now lead to other files. The queues must stay stopped until this returns.
    pub async fn run(self: Arc<Self>, jobs: Vec<Job>) -> Vec<Job> {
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
            (Box::new(Running { batch, sessions, moved: Vec::new() }), 0);
        loop {
            let (executor, span, (done, stepped)) =
                (self.clone(), span.clone(), oneshot::channel());
            let now = (tries >= FREE_TRIES).then(Instant::now);
            let gives_up = self.has_stopped_waiting.load(Relaxed);
            let overdue = move |call: &Routing| {
                now.is_some_and(|now| call.is_overdue(now) || gives_up && call.deadline.is_some())
            };
            let step = move || {
                (span.in_scope(|| executor.step(&mut running.batch, overdue)), running, executor)
            };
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
