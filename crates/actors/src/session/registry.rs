//! The open sessions, by name.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use actix::ArbiterHandle;
use fileward_core::api::{Detail, Error, Result};
use fileward_core::{Caller, Engine, NamedSessions, Run};
use parking_lot::Mutex;

use super::actor::{Expiry, Mailbox};
use crate::pool::Pool;

/// How long a session whose stamps are in the store stays in memory without calls.
const IDLE_TIME: Duration = Duration::from_secs(300);

/// An open session. Each of its calls holds it until that is answered.
pub(crate) struct Session {
    pub caller: Arc<Caller>,
    pub mailbox: Mailbox,
    count: Arc<AtomicU64>,
    /// The pool on which to release the claim on the session's name, if it can have a claim.
    pool: Option<Pool>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Relaxed);
        if let Some(pool) = &self.pool {
            // Releasing removes a file, which must not happen on the actors' thread.
            let caller = self.caller.clone();
            pool.clean_up(move || caller.release());
        }
    }
}

pub(crate) struct Registry {
    /// How many sessions are open, those of connections too.
    pub count: Arc<AtomicU64>,
    /// The named sessions, each with the time of its last use.
    named: Mutex<HashMap<String, (Arc<Session>, Instant)>>,
    /// A session that expires and is opened again continues this run, so it is the same agent.
    run: Mutex<Run>,
    storage: NamedSessions,
    idle_time: Option<Duration>,
    arbiter: ArbiterHandle,
    pool: Pool,
}

impl Registry {
    pub fn new(
        storage: NamedSessions,
        idle_time: Option<Duration>,
        arbiter: ArbiterHandle,
        pool: Pool,
    ) -> Arc<Self> {
        Arc::new(Self {
            count: Arc::default(),
            named: Mutex::default(),
            run: Run::start().into(),
            storage,
            idle_time,
            arbiter,
            pool,
        })
    }

    pub fn start(&self, caller: Caller, expiry: Option<Expiry>) -> Arc<Session> {
        self.count.fetch_add(1, Relaxed);
        let claims = self.storage == NamedSessions::Exclusive && caller.lasting_name().is_some();
        Arc::new(Session {
            caller: caller.into(),
            mailbox: Mailbox::start(&self.arbiter, expiry),
            count: self.count.clone(),
            pool: claims.then(|| self.pool.clone()),
        })
    }

    /// The session with this name, opened if it is not open.
    pub fn open(self: &Arc<Self>, engine: &Engine, name: &str) -> Result<Arc<Session>> {
        self.find_or_open(engine, name, true)
    }

    /// Opens a session with this name, or fails if one is already open.
    pub fn open_new(self: &Arc<Self>, engine: &Engine, name: &str) -> Result<Arc<Session>> {
        self.find_or_open(engine, name, false)
    }

    fn find_or_open(
        self: &Arc<Self>,
        engine: &Engine,
        name: &str,
        may_exist: bool,
    ) -> Result<Arc<Session>> {
        let mut named = self.named.lock();
        if let Some((session, used)) = named.get_mut(name) {
            if !may_exist {
                return Err(Error::invalid(format!(
                    "The session {name} is open already. Choose another name."
                )));
            }
            *used = Instant::now();
            return Ok(session.clone());
        }
        let (caller, limit) = (
            Caller::named(engine, name, self.storage, *self.run.lock())?,
            engine.limits().sessions,
        );
        if named.len() >= limit {
            // A server cannot know when an agent is done, so the longest idle one makes room.
            let idle = named.iter().filter(|(_, it)| {
                self.storage != NamedSessions::InMemory && Arc::strong_count(&it.0) == 1
            });
            let oldest = idle.min_by_key(|(_, it)| it.1).map(|(name, _)| name.clone()).ok_or_else(|| {
                let message = format!("{limit} sessions are open, which is the limit. Close one, or use an open one's name.");
                Error::Overloaded(Detail::new(message))
            })?;
            named.remove(&oldest);
        }
        let (registry, key) = (Arc::downgrade(self), name.to_owned());
        let expire = move || registry.upgrade().iter().for_each(|registry| registry.expire(&key));
        let idle_time = self.idle_time.or(caller.lasting_name().map(|_| IDLE_TIME));
        let session = self.start(caller, idle_time.map(|time| (time, Box::new(expire) as _)));
        named.insert(name.into(), (session.clone(), Instant::now()));
        Ok(session)
    }

    /// The session with this name, if it is open. Looking does not count as a use.
    pub fn find(&self, name: &str) -> Option<Arc<Session>> {
        self.named.lock().get(name).map(|(session, _)| session.clone())
    }

    fn expire(&self, name: &str) {
        let mut named = self.named.lock();
        if named.get(name).is_some_and(|(session, _)| Arc::strong_count(session) == 1) {
            named.remove(name);
        }
    }

    /// Ends a session. Whoever uses its name next counts as another agent.
    pub fn close(&self, name: &str) {
        let mut named = self.named.lock();
        let closed = named.remove(name);
        *self.run.lock() = Run::start();
        // Unlock before touching the disk, because the actors' thread takes this lock too.
        drop(named);
        if let Some(session) = closed.and_then(|(session, _)| Arc::into_inner(session)) {
            // Release the name now, so that another server can claim it when this returns.
            session.caller.release();
        }
    }

    /// Ends all sessions, and gives up their names.
    pub fn close_all(&self) {
        let named = std::mem::take(&mut *self.named.lock());
        named.values().for_each(|(session, _)| session.caller.release());
    }
}
