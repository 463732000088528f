//! A call, with what the actors know about it.

use std::sync::Arc;

use fileward_core::Stamp;
use fileward_core::api::Error;
use fileward_core::batch::{Call, Tag};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::pending::Pending;
use crate::session::Session;
use crate::settings::Settings;
use crate::stop::Stop;

/// A call on its way through the actors.
pub(crate) type Job = Call<Routing>;

/// What the actors know about a call.
pub(crate) struct Routing {
    /// The id of the scope whose queues the call uses, or 0 outside any lock.
    pub scope: u64,
    pub session: Option<Arc<Session>>,
    pub settings: Arc<Settings>,
    pub stop: Option<Stop>,
    /// Dropped when the call leaves a queue, which ends the watch on its `stop` there.
    pub presence: Option<oneshot::Sender<()>>,
    /// Its session's stamps, if they were asked for so that it can join a running batch.
    pub stamps: Option<Pending<Vec<Option<Stamp>>>>,
    /// Set when the call first joins a queue.
    pub deadline: Option<Instant>,
    /// Set for a call that takes a lock. Its queues stay stopped until the sender is dropped.
    pub keeps_queues: Option<oneshot::Receiver<()>>,
}

impl Routing {
    pub fn is_overdue(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }
}

impl Tag for Routing {
    fn stopped(&self) -> Option<Error> {
        self.stop.as_ref()?.error()
    }
}
