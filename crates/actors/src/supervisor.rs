//! The `Supervisor`: spawns file actors, routes calls to them, and reaps the idle ones.
//!
//! It alone sends to file actors, and it counts what it sends in the same step. So an actor
//! whose count is zero has nothing queued and nothing on its way, and can be stopped.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorContext, Addr, AsyncContext, Context, Handler, Message};
use fileward_core::{Key, Reason};
use futures_util::future::try_join_all;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::executor::{Executor, Job};
use crate::file_actor::{FileActor, Mail};
use crate::stop::unless_stopped;

/// Names a file's queue. Calls from inside a lock have queues of their own, in its scope.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Queue {
    scope: u64,
    key: Key,
}

pub(crate) enum Request {
    Submit(Box<Job>),
    /// A file actor is done with `count` messages. The `moved` calls belong in other queues.
    Finished {
        queue: Queue,
        count: usize,
        moved: Vec<Job>,
    },
    Stop,
}

impl Message for Request {
    type Result = ();
}

/// The settings for when idle file actors are stopped.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reaping {
    pub idle_time: Duration,
    pub max_idle: usize,
}

struct Child {
    actor: Addr<FileActor>,
    /// Messages sent and not yet reported finished.
    unfinished: usize,
    /// The actor's key in `Supervisor::idle`, while it is idle.
    idle_rank: u64,
}

pub(crate) struct Supervisor {
    children: HashMap<Queue, Child>,
    /// The idle actors, longest idle first, each with the time when it became idle.
    idle: BTreeMap<u64, (Queue, Instant)>,
    next_rank: u64,
    alarm_set: bool,
    reaping: Reaping,
    executor: Arc<Executor>,
}

impl Actor for Supervisor {
    type Context = Context<Self>;
}

impl Handler<Request> for Supervisor {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        match request {
            Request::Submit(job) => self.submit(job, context),
            Request::Finished { queue, count, moved } => {
                moved.into_iter().for_each(|job| self.submit(job.into(), context));
                let Some(child) = self.children.get_mut(&queue) else { return };
                child.unfinished -= count;
                if child.unfinished == 0 {
                    self.next_rank += 1;
                    child.idle_rank = self.next_rank;
                    self.idle.insert(self.next_rank, (queue, Instant::now()));
                    self.reap(context);
                }
            }
            Request::Stop => {
                self.children.drain().for_each(|(_, child)| child.actor.do_send(Mail::Stop));
                context.stop();
            }
        }
    }
}

impl Supervisor {
    pub fn new(executor: Arc<Executor>, reaping: Reaping) -> Self {
        Self {
            children: HashMap::new(),
            idle: BTreeMap::new(),
            next_rank: 0,
            alarm_set: false,
            reaping,
            executor,
        }
    }

    fn submit(&mut self, mut job: Box<Job>, context: &mut Context<Self>) {
        let (scope, keys) = (job.tag.scope, job.queues());
        // A call already has a deadline only if it was sent back because its path had moved.
        if job.tag.deadline.is_some() && job.tag.is_overdue(Instant::now()) {
            return self.executor.turn_away(*job, Reason::Changed);
        }
        let deadline = job.tag.deadline.unwrap_or_else(|| self.executor.deadline());
        // The release of a lock joins no queue, and must not be given up.
        job.tag.deadline = Some(deadline).filter(|_| !keys.is_empty());
        if let ([key], None) = (&keys[..], &job.tag.keeps_queues) {
            return self.route(Queue { scope, key: key.clone() }, Mail::Run(job), context);
        }
        // The call joins all its queues in one step. Two such calls are then in the same order in
        // every queue, and cannot wait for each other.
        let asked = try_join_all(keys.into_iter().map(|key| {
            let (borrower, front) = oneshot::channel();
            self.route(Queue { scope, key }, Mail::Lend(borrower), context);
            front
        }));
        let (executor, supervisor) = (self.executor.clone(), context.address());
        actix::spawn(async move {
            let asked = tokio::time::timeout_at(deadline, asked);
            let _fronts = match unless_stopped(job.tag.stop.clone(), asked).await {
                Ok(Ok(Ok(fronts))) => fronts,
                Ok(_) => return executor.turn_away(*job, Reason::Queued),
                Err(stopped) => return job.refuse(stopped)(),
            };
            let keeps_queues = job.tag.keeps_queues.take();
            match (executor.run(vec![*job], None).await.pop(), keeps_queues) {
                (Some(mut moved), keeps_queues) => {
                    moved.tag.keeps_queues = keeps_queues;
                    supervisor.do_send(Request::Submit(moved.into()));
                }
                (None, Some(until_released)) => drop(until_released.await),
                (None, None) => {}
            }
        });
    }

    fn route(&mut self, queue: Queue, mail: Mail, context: &mut Context<Self>) {
        let child = self.children.entry(queue).or_insert_with_key(|queue| Child {
            actor: FileActor::spawn(queue.clone(), context.address(), self.executor.clone()),
            unfinished: 0,
            idle_rank: 0,
        });
        if child.unfinished == 0 {
            self.idle.remove(&child.idle_rank);
        }
        child.unfinished += 1;
        child.actor.do_send(mail);
    }

    /// Stops the actors that are idle for too long or past the cap, and plans the next look.
    fn reap(&mut self, context: &mut Context<Self>) {
        while let Some((_, (_, since))) = self.idle.first_key_value() {
            let left = self.reaping.idle_time.saturating_sub(since.elapsed());
            if !left.is_zero() && self.idle.len() <= self.reaping.max_idle {
                if !std::mem::replace(&mut self.alarm_set, true) {
                    context.run_later(left, |supervisor, context| {
                        supervisor.alarm_set = false;
                        supervisor.reap(context);
                    });
                }
                return;
            }
            if let Some(child) =
                self.idle.pop_first().and_then(|(_, (queue, _))| self.children.remove(&queue))
            {
                child.actor.do_send(Mail::Stop);
            }
        }
        // Give back the memory that the table took during a burst of files.
        self.children.shrink_to(self.children.len().max(32) * 2);
    }
}
