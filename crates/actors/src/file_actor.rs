//! The `FileActor`: one file's queue.
//!
//! Its mailbox gives the order. While a batch runs, the actor keeps taking messages and lines
//! them up in that order, so that they can join that batch or form the next, or be told in time
//! that the file is busy.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use actix::{
    Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, Handler, Message, WrapFuture,
    fut,
};
use fileward_core::Reason;
use fileward_core::batch::Tag;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::executor::{Executor, Job};
use crate::stop::unless_stopped;
use crate::supervisor::{Queue, Request, Supervisor};
use crate::waiting::SharedWaiting;

/// Bounds how long other processes wait for the lock, and the first caller for its answer.
const MAX_BATCH: usize = 256;

pub(crate) enum Mail {
    Run(Box<Job>),
    /// Lends the front of the queue to a call on several files, or to a lock.
    Lend(oneshot::Sender<QueueFront>),
    /// The `QueueFront` that was lent has been dropped.
    Returned,
    /// A waiting call was cancelled, or its time is up.
    Stopped,
    /// Stops the actor. The supervisor sends this when nothing is queued or on its way.
    Stop,
}

impl Message for Mail {
    type Result = ();
}

/// The borrowed front of a queue. The queue stays stopped until this is dropped.
pub(crate) struct QueueFront(Addr<FileActor>);

impl Drop for QueueFront {
    fn drop(&mut self) {
        self.0.do_send(Mail::Returned);
    }
}

#[derive(PartialEq)]
enum State {
    Idle,
    /// About to start, once the mailbox is empty.
    Gathering,
    Busy,
}

pub(crate) struct FileActor {
    queue: Queue,
    waiting: SharedWaiting,
    state: State,
    alarm_set: bool,
    has_stopped_calls: bool,
    supervisor: Addr<Supervisor>,
    executor: Arc<Executor>,
}

impl Actor for FileActor {
    type Context = Context<Self>;
}

impl Handler<Mail> for FileActor {
    type Result = ();

    fn handle(&mut self, mut mail: Mail, context: &mut Context<Self>) {
        match mail {
            Mail::Returned => self.finish(1, Vec::new(), context),
            // One token may stop thousands of calls, and one look at the queue finds them all.
            Mail::Stopped if std::mem::replace(&mut self.has_stopped_calls, true) => {}
            Mail::Stopped => {
                context.run_later(Duration::from_millis(1), |actor, _| actor.turn_away());
            }
            Mail::Stop => context.stop(),
            Mail::Run(_) | Mail::Lend(_) => {
                self.watch(&mut mail, context);
                self.waiting.lock().push(mail);
                if self.state == State::Idle {
                    // actix empties the mailbox before it polls a spawned future.
                    self.state = State::Gathering;
                    context.spawn(
                        fut::ready(())
                            .map(|(), actor: &mut Self, context| actor.start_next(context)),
                    );
                }
                self.set_alarm(context);
            }
        }
    }
}

impl FileActor {
    pub fn spawn(
        queue: Queue,
        supervisor: Addr<Supervisor>,
        executor: Arc<Executor>,
    ) -> Addr<Self> {
        executor.admission.spawned.fetch_add(1, Relaxed);
        Self {
            queue,
            waiting: SharedWaiting::default(),
            state: State::Idle,
            alarm_set: false,
            has_stopped_calls: false,
            supervisor,
            executor,
        }
        .start()
    }

    fn start_next(&mut self, context: &mut Context<Self>) {
        self.state = State::Busy;
        let mut jobs: Vec<Job> = Vec::new();
        let mut waiting = self.waiting.lock();
        while let Some(mail) = waiting.mail.pop_front_if(|mail| match (jobs.first(), &*mail) {
            (None, _) => true,
            (Some(first), Mail::Run(job)) => {
                jobs.len() < MAX_BATCH && !first.has_review() && !job.has_review()
            }
            _ => false,
        }) {
            match mail {
                Mail::Run(mut job) => {
                    job.tag.presence = None;
                    jobs.push(*job);
                }
                Mail::Lend(borrower) => {
                    // If the borrower has given up, the front is dropped here and so returned.
                    let _ = borrower.send(QueueFront(context.address()));
                    drop(waiting);
                    return self.set_alarm(context);
                }
                Mail::Returned | Mail::Stopped | Mail::Stop => {}
            }
        }
        if jobs.is_empty() {
            self.state = State::Idle;
            return;
        }
        // A call that was left behind may hold stamps from before the last batch, so none may join.
        waiting.room = if waiting.mail.is_empty() { MAX_BATCH - jobs.len() } else { 0 };
        let most = jobs.len() + waiting.room;
        drop(waiting);
        let batch = self.executor.clone().run(jobs, Some(self.waiting.clone())).into_actor(self);
        context.spawn(batch.map(move |moved, actor, context| {
            let count = most - std::mem::take(&mut actor.waiting.lock().room);
            actor.finish(count, moved, context);
        }));
        self.set_alarm(context);
    }

    fn finish(&mut self, count: usize, moved: Vec<Job>, context: &mut Context<Self>) {
        self.supervisor.do_send(Request::Finished { queue: self.queue.clone(), count, moved });
        self.start_next(context);
    }

    /// Makes sure that the actor wakes when the first waiting call has waited too long.
    fn set_alarm(&mut self, context: &mut Context<Self>) {
        if self.alarm_set || self.state != State::Busy {
            return;
        }
        let first = self
            .waiting
            .lock()
            .mail
            .iter()
            .find_map(|mail| if let Mail::Run(job) = mail { job.tag.deadline } else { None });
        if let Some(deadline) = first {
            self.alarm_set = true;
            context.run_later(
                deadline.saturating_duration_since(Instant::now()),
                |actor, context| {
                    actor.alarm_set = false;
                    actor.turn_away();
                    actor.set_alarm(context);
                },
            );
        }
    }

    /// Makes sure that the actor wakes if the call has to stop while it waits here.
    fn watch(&mut self, mail: &mut Mail, context: &mut Context<Self>) {
        if let Mail::Run(job) = mail
            && job.tag.stop.is_some()
        {
            let (presence, has_left) = oneshot::channel();
            job.tag.presence = Some(presence);
            let stopped = unless_stopped(job.tag.stop.clone(), has_left);
            let actor = context.address();
            // actix would poll all of an actor's own futures whenever one of them is woken.
            actix::spawn(async move {
                if stopped.await.is_err() {
                    actor.do_send(Mail::Stopped);
                }
            });
        }
    }

    /// Answers the waiting calls that were stopped or have waited too long.
    fn turn_away(&mut self) {
        self.has_stopped_calls = false;
        // The mail is taken out, so that the lock is not held while callers are answered.
        let all = std::mem::take(&mut self.waiting.lock().mail);
        let (now, before, mut kept) = (Instant::now(), all.len(), VecDeque::new());
        for mail in all {
            match mail {
                Mail::Run(job) => match job.tag.stopped() {
                    Some(error) => job.refuse(error)(),
                    None if job.tag.is_overdue(now) => {
                        self.executor.turn_away(*job, Reason::Queued)
                    }
                    None => kept.push_back(Mail::Run(job)),
                },
                mail => kept.push_back(mail),
            }
        }
        let count = before - kept.len();
        self.waiting.lock().mail = kept;
        if count > 0 {
            self.supervisor.do_send(Request::Finished {
                queue: self.queue.clone(),
                count,
                moved: Vec::new(),
            });
        }
    }
}

impl Drop for FileActor {
    fn drop(&mut self) {
        self.executor.admission.reaped.fetch_add(1, Relaxed);
    }
}
