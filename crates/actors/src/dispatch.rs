//! Takes a call from a handle's method to the supervisor's mailbox. Nothing is awaited on the way,
//! so calls are queued in the order that they were made.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fileward_core::api::Result;
use fileward_core::batch::Sender;
use fileward_core::ops::{Operation, Prepared};
use fileward_core::{Caller, Engine, LockToken};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tracing::Span;

use crate::executor::{Job, Routing};
use crate::instance::Instance;
use crate::pending::{Pending, Responder};
use crate::scope::Scope;
use crate::session::{Session, Ticket};
use crate::settings::Settings;
use crate::stop::{Stop, unless_stopped};
use crate::supervisor::Request;

/// Whose calls a handle makes.
#[derive(Clone)]
pub(crate) enum Identity {
    /// No session.
    Bare(Arc<Caller>),
    /// A named session. It is looked up for each call, so that all handles with this name share the
    /// new session after the old one is closed.
    Named(Arc<str>),
    Connection(Arc<Session>),
}

/// Where a handle's calls come from.
#[derive(Clone)]
pub(crate) struct Origin {
    pub instance: Arc<Instance>,
    pub identity: Identity,
    /// The scope of the lock that gave out this handle, if a lock did.
    pub scope: Option<Arc<Scope>>,
    pub settings: Arc<Settings>,
}

/// A call that will be answered. Until this is dropped, it counts as pending, holds its place in
/// its session's order, and keeps the instance running.
pub(crate) struct Accepted {
    pub caller: Arc<Caller>,
    pub session: Option<Arc<Session>>,
    pub ticket: Option<Ticket>,
    /// The scope of the lock that the call was made in, if this process holds that lock.
    scope: Option<Arc<Scope>>,
    pub settings: Arc<Settings>,
    pub stop: Option<Stop>,
    bytes: usize,
    span: Span,
    pub instance: Arc<Instance>,
}

impl Origin {
    /// Returns the origin for a fork, a proposal or a lock that a call produces. It leaves out the
    /// settings that were meant for that call only.
    pub fn for_result(&self) -> Self {
        Self {
            settings: self.settings.lasting.as_ref().unwrap_or(&self.settings).clone(),
            ..self.clone()
        }
    }

    pub fn engine(&self) -> &Engine {
        &self.instance.executor.engine
    }

    /// Makes a call that is one operation.
    pub fn call<O: Operation>(
        &self,
        name: &'static str,
        prepared: Result<Prepared<O>>,
    ) -> Pending<O::Output> {
        self.call_for(name, prepared, |output| output)
    }

    /// Like [`Self::call`], but passes the operation's output through `finish`.
    pub fn call_for<O: Operation, T: Send + 'static>(
        &self,
        name: &'static str,
        prepared: Result<Prepared<O>>,
        finish: impl FnOnce(O::Output) -> T + Send + 'static,
    ) -> Pending<T> {
        self.or_refuse(|| {
            let prepared = prepared?;
            let (call, (responder, pending)) =
                (self.accept(name, prepared.bytes, false)?, Pending::channel());
            let answered = call.clone();
            call.submit(
                call.job(prepared, move |result| answered.answer(responder, result.map(finish))),
            );
            Ok(pending)
        })
    }

    /// Makes a call that has several `steps`. They run on the actors' thread.
    pub fn query<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        name: &'static str,
        is_barrier: bool,
        steps: impl FnOnce(Arc<Accepted>) -> F,
    ) -> Pending<T> {
        self.or_refuse(|| {
            self.accept(name, 0, is_barrier).map(|call| call.clone().run(steps(call)))
        })
    }

    /// Accepts a call and counts it as pending. If it `is_barrier`, the later calls of its session
    /// wait until it has finished.
    pub fn accept(
        &self,
        operation: &'static str,
        bytes: usize,
        is_barrier: bool,
    ) -> Result<Arc<Accepted>> {
        let (instance, settings, stop) =
            (self.instance.clone(), self.settings.clone(), Stop::of(&self.settings));
        stop.as_ref().and_then(Stop::error).map_or(Ok(()), Err)?;
        let (caller, session) = match &self.identity {
            Identity::Bare(caller) => (caller.clone(), None),
            Identity::Named(name) => instance
                .sessions
                .open(self.engine(), name)
                .map(|it| (it.caller.clone(), Some(it)))?,
            Identity::Connection(session) => (session.caller.clone(), Some(session.clone())),
        };
        let (scope, ticket) = Scope::join(self.scope.as_ref(), &instance, is_barrier).unzip();
        let ticket = ticket.or_else(|| Some(session.as_ref()?.mailbox.begin(is_barrier)));
        instance.executor.admission.enter(bytes, scope.is_some(), self.engine().limits())?;
        let span = tracing::debug_span!(
            "call",
            operation,
            session = caller.name(),
            path = tracing::field::Empty,
            error = tracing::field::Empty
        );
        Ok(Arc::new(Accepted {
            caller,
            session,
            ticket,
            scope,
            settings,
            stop,
            bytes,
            span,
            instance,
        }))
    }

    /// Runs `start`. If that fails before the call is queued, the error is the call's answer.
    pub fn or_refuse<T>(&self, start: impl FnOnce() -> Result<Pending<T>>) -> Pending<T> {
        start().unwrap_or_else(|error| {
            self.instance.executor.admission.refusals.fetch_add(1, Relaxed);
            Pending::ready(Err(error))
        })
    }
}

impl Accepted {
    pub fn job<O: Operation>(
        &self,
        prepared: Prepared<O>,
        reply: impl FnOnce(Result<O::Output>) + Send + 'static,
    ) -> Job {
        let token: Option<&Arc<LockToken>> =
            self.scope.as_ref().map(|it| &it.token).or(self.instance.inherited.as_ref());
        let scope = self.scope.as_ref().map_or(0, |scope| scope.id);
        let (session, settings, stop) =
            (self.session.clone(), self.settings.clone(), self.stop.clone());
        let routing = Routing {
            scope,
            session,
            settings,
            stop,
            deadline: None,
            keeps_queues: None,
            presence: None,
            stamps: None,
        };
        let sender = Sender {
            caller: self.caller.clone(),
            token: token.cloned(),
            terms: self.settings.terms.clone(),
        };
        let job = Job::new(prepared, sender, routing, reply);
        if !self.span.is_disabled() {
            self.span
                .record("path", job.path().map(|path| tracing::field::display(path.display())));
        }
        job
    }

    pub fn submit(&self, job: Job) {
        let supervisor = self.instance.supervisor.clone();
        let send = move |job| supervisor.do_send(Request::Submit(Box::new(job)));
        let Some(ticket) = self.ticket.as_ref().filter(|ticket| ticket.may_be_held_back()) else {
            return send(job);
        };
        // The job is sent when the barriers end, or refused if the call is stopped before that.
        let (stop, (passed, has_passed)) = (job.tag.stop.clone(), oneshot::channel::<()>());
        let job = Arc::new(Mutex::new(Some(job)));
        if stop.is_some() {
            let job = job.clone();
            self.instance.host.arbiter.spawn(async move {
                if let Err(error) = unless_stopped(stop, has_passed).await {
                    job.lock().take().into_iter().for_each(|job| job.refuse(error.clone())());
                }
            });
        }
        ticket.after_barriers(move || {
            job.lock().take().map(send);
            drop(passed);
        });
    }

    /// Submits one operation of a call that has several.
    pub fn part<O: Operation>(&self, prepared: Prepared<O>) -> Pending<O::Output> {
        let (responder, pending) = Pending::channel();
        self.submit(self.job(prepared, |result| responder.send(result)));
        pending
    }

    /// Runs a call's `steps` on the actors' thread, and answers with their result.
    pub fn run<T: Send + 'static>(
        self: Arc<Self>,
        steps: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Pending<T> {
        let (responder, pending) = Pending::channel();
        self.instance.host.arbiter.clone().spawn(async move {
            let result = steps.await;
            self.answer(responder, result);
        });
        pending
    }

    fn answer<T>(self: Arc<Self>, responder: Responder<T>, result: Result<T>) {
        if let Err(error) = &result {
            self.instance.executor.admission.refusals.fetch_add(1, Relaxed);
            self.span.record("error", error.code());
        }
        // The call stops counting first, so that a caller at the limit can make its next at once.
        drop(self);
        responder.send(result);
    }
}

impl Drop for Accepted {
    fn drop(&mut self) {
        self.instance.executor.admission.leave(self.bytes);
    }
}
