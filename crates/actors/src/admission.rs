//! Limits how much work may be pending, and keeps the instance's counters.
//!
//! This is the only such limit. Mailboxes are unbounded, because actix lets the senders to a full
//! mailbox continue in any order.

use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fileward_core::api::{Detail, Error, Limits, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

/// What an instance is doing and has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counters {
    /// File actors alive now, idle ones included.
    pub live_actors: u64,
    /// File actors started so far.
    pub spawned_actors: u64,
    /// File actors that have ended.
    pub reaped_actors: u64,
    /// Calls accepted and not yet answered.
    pub pending_calls: u64,
    /// Batches run so far.
    pub batches: u64,
    /// Calls answered with an error so far.
    pub refusals: u64,
    /// Sessions open now.
    pub sessions: u64,
    /// The total time that calls have waited, from being accepted until their batch had its lock.
    pub waiting: Duration,
    /// The total time spent committing.
    pub committing: Duration,
}

#[derive(Default)]
struct Load {
    calls: usize,
    bytes: usize,
    closed: bool,
    /// A shutdown's deadline has passed.
    has_given_up: bool,
}

#[derive(Default)]
pub(crate) struct Admission {
    load: Mutex<Load>,
    drained: Notify,
    pub spawned: AtomicU64,
    pub reaped: AtomicU64,
    pub batches: AtomicU64,
    pub refusals: AtomicU64,
    pub waiting_micros: AtomicU64,
    pub committing_micros: AtomicU64,
}

impl Admission {
    /// Counts a call as pending, or refuses it. A call from inside a lock is let in even during a
    /// shutdown, because it is part of work that was accepted already.
    pub fn enter(&self, bytes: usize, inside_lock: bool, limits: &Limits) -> Result<()> {
        let mut load = self.load.lock();
        if load.closed && !inside_lock {
            return Err(Error::invalid("This fileward has been shut down. Open a new one."));
        }
        // The calls that wait for a lock must not use up the room that its holder needs.
        let room = |limit: usize| limit.saturating_mul(if inside_lock { 2 } else { 1 });
        if load.calls >= room(limits.pending_calls)
            || load.bytes + bytes > room(limits.pending_bytes)
        {
            return Err(Error::Overloaded(Detail::new(format!(
                "{} calls with {} bytes are pending, and the limits are {} and {}. Wait for some \
                 to finish, then try again.",
                load.calls, load.bytes, limits.pending_calls, limits.pending_bytes
            ))));
        }
        load.calls += 1;
        load.bytes += bytes;
        Ok(())
    }

    pub fn leave(&self, bytes: usize) {
        let mut load = self.load.lock();
        load.calls -= 1;
        load.bytes -= bytes;
        if load.closed && load.calls == 0 {
            self.drained.notify_waiters();
        }
    }

    pub fn close(&self) {
        self.load.lock().closed = true;
    }

    /// Lets no more of the accepted calls start, and says how many are unanswered.
    pub fn give_up(&self) -> usize {
        let mut load = self.load.lock();
        load.has_given_up = true;
        load.calls
    }

    pub fn has_given_up(&self) -> bool {
        self.load.lock().has_given_up
    }

    /// After [`Self::close`], waits until all accepted calls are answered.
    pub async fn drained(&self) {
        let notified = pin!(self.drained.notified());
        if self.load.lock().calls > 0 {
            notified.await;
        }
    }

    pub fn counters(&self, sessions: u64) -> Counters {
        let (reaped, spawned) = (self.reaped.load(Relaxed), self.spawned.load(Relaxed));
        Counters {
            live_actors: spawned.saturating_sub(reaped),
            spawned_actors: spawned,
            reaped_actors: reaped,
            pending_calls: self.load.lock().calls as u64,
            batches: self.batches.load(Relaxed),
            refusals: self.refusals.load(Relaxed),
            sessions,
            waiting: Duration::from_micros(self.waiting_micros.load(Relaxed)),
            committing: Duration::from_micros(self.committing_micros.load(Relaxed)),
        }
    }
}
