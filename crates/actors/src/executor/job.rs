//! A call, with what the actors know about it.

use std::sync::Arc;

use fileward_core::batch::Call;
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::session::Session;

/// A call on its way through the actors.
pub(crate) type Job = Call<Routing>;

/// What the actors know about a call.
pub(crate) struct Routing {
    /// The lock whose queues the call uses, or 0.
    pub scope: u64,
    pub session: Option<Arc<Session>>,
    /// Set when the call first joins a queue.
    pub deadline: Option<Instant>,
    /// For a lock: its queues stand still until the other end is dropped.
    pub keeps_queues: Option<oneshot::Receiver<()>>,
}

impl Routing {
    pub fn is_overdue(&self, now: Instant) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= now)
    }
}
