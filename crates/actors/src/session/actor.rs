//! The `SessionActor`, which holds one session's stamps and orders its calls, and its `Mailbox`.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use actix::{Actor, ActorContext, Addr, ArbiterHandle, AsyncContext, Context, Handler, Message};
use fileward_core::{Key, Stamp};
use tokio::time::Instant;

use super::order::{Order, Wake};
use crate::pending::{Pending, Responder};

/// How long a session may go without calls, and the function that then tries to close it.
pub(crate) type Expiry = (Duration, Box<dyn Fn() + Send>);

#[derive(Default)]
struct SessionActor {
    stamps: HashMap<Key, Stamp>,
    calls: Order,
    /// The calls that no later one may overtake.
    barriers: Order,
    expiry: Option<Expiry>,
    last_call: Option<Instant>,
}

/// Answers come through channels of their own: `Addr::send` parks its sender when the mailbox is
/// full, and drops a message whose caller has left.
enum Request {
    Begin { call: u64, is_barrier: bool },
    Finish(u64),
    AfterEarlier(u64, Wake),
    AfterBarriers(u64, Wake),
    Get(Vec<Key>, Responder<Vec<Option<Stamp>>>),
    Set(Key, Option<Stamp>),
    List(Responder<Vec<(Key, Stamp)>>),
    Clear,
    Stop,
}

impl Message for Request {
    type Result = ();
}

impl Actor for SessionActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.last_call = Some(Instant::now());
        self.expire(context);
    }
}

impl SessionActor {
    fn expire(&mut self, context: &mut Context<Self>) {
        let (Some((idle_time, close)), Some(last_call)) = (&self.expiry, self.last_call) else {
            return;
        };
        let mut left = idle_time.saturating_sub(last_call.elapsed());
        if left.is_zero() {
            // A session that is in use stays open, and asks again.
            close();
            left = Duration::from_millis(10).max(*idle_time);
        }
        context.run_later(left, Self::expire);
    }
}

impl Handler<Request> for SessionActor {
    type Result = ();

    fn handle(&mut self, request: Request, context: &mut Context<Self>) {
        match request {
            Request::Begin { call, is_barrier } => {
                self.calls.begin(call);
                is_barrier.then(|| self.barriers.begin(call));
            }
            Request::Finish(call) => {
                self.barriers.finish(call);
                self.calls.finish(call);
                self.last_call = Some(Instant::now());
            }
            Request::AfterEarlier(call, wake) => self.calls.wait(call, wake),
            Request::AfterBarriers(call, wake) => self.barriers.wait(call, wake),
            Request::Get(keys, answer) => {
                answer.send(Ok(keys.iter().map(|key| self.stamps.get(key).cloned()).collect()))
            }
            Request::Set(key, Some(stamp)) => drop(self.stamps.insert(key, stamp)),
            Request::Set(key, None) => drop(self.stamps.remove(&key)),
            Request::List(answer) => answer.send(Ok(self.stamps.clone().into_iter().collect())),
            Request::Clear => self.stamps = HashMap::new(),
            Request::Stop => context.stop(),
        }
    }
}

/// Sends requests to a session's actor. Dropping the last clone stops the actor and frees the
/// stamps.
#[derive(Clone)]
pub(crate) struct Mailbox(Arc<Link>);

struct Link {
    actor: Addr<SessionActor>,
    /// Counts the barriers and the calls that wait behind them. While it is zero, calls go straight
    /// to the supervisor.
    held: Arc<AtomicUsize>,
}

impl Drop for Link {
    fn drop(&mut self) {
        // The actor has to be told to stop, because its expiry timer would keep it alive.
        self.actor.do_send(Request::Stop);
    }
}

impl Mailbox {
    pub fn start(arbiter: &ArbiterHandle, expiry: Option<Expiry>) -> Self {
        let actor = SessionActor::start_in_arbiter(arbiter, |_| SessionActor {
            expiry,
            ..SessionActor::default()
        });
        Self(Arc::new(Link { actor, held: Arc::default() }))
    }

    pub fn begin(&self, is_barrier: bool) -> Ticket {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let call = NEXT.fetch_add(1, Relaxed);
        self.0.held.fetch_add(is_barrier.into(), SeqCst);
        self.0.actor.do_send(Request::Begin { call, is_barrier });
        Ticket { link: self.0.clone(), call, is_barrier }
    }

    fn ask<T>(&self, request: impl FnOnce(Responder<T>) -> Request) -> Pending<T> {
        let (responder, pending) = Pending::channel();
        self.0.actor.do_send(request(responder));
        pending
    }

    pub fn stamps(&self, keys: &[Key]) -> Pending<Vec<Option<Stamp>>> {
        self.ask(|responder| Request::Get(keys.to_vec(), responder))
    }

    pub fn all_stamps(&self) -> Pending<Vec<(Key, Stamp)>> {
        self.ask(Request::List)
    }

    pub fn set_stamp(&self, key: Key, stamp: Option<Stamp>) {
        self.0.actor.do_send(Request::Set(key, stamp));
    }

    pub fn clear(&self) {
        self.0.actor.do_send(Request::Clear);
    }
}

/// A call's place in its session's order. The call has finished when this is dropped.
pub(crate) struct Ticket {
    link: Arc<Link>,
    call: u64,
    is_barrier: bool,
}

impl Ticket {
    /// Waits until all earlier calls have finished.
    pub async fn after_earlier(&self) {
        let (responder, pending) = Pending::channel();
        self.link
            .actor
            .do_send(Request::AfterEarlier(self.call, Box::new(|| responder.send(Ok(())))));
        let _ = pending.await;
    }

    /// Whether the call has to go through [`Self::after_barriers`] to stay in order.
    pub fn may_be_held_back(&self) -> bool {
        self.link.held.load(SeqCst) > 0
    }

    /// Runs `next` once the earlier barriers have finished.
    pub fn after_barriers(&self, next: impl FnOnce() + Send + 'static) {
        let held = self.link.held.clone();
        held.fetch_add(1, SeqCst);
        let wake = move || {
            next();
            held.fetch_sub(1, SeqCst);
        };
        self.link.actor.do_send(Request::AfterBarriers(self.call, Box::new(wake)));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.link.actor.do_send(Request::Finish(self.call));
        self.link.held.fetch_sub(self.is_barrier.into(), SeqCst);
    }
}
