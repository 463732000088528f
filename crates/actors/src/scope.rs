//! What it means for a call to be inside a lock of this process.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use fileward_core::LockToken;
use parking_lot::Mutex;

use crate::instance::Instance;
use crate::session::{Mailbox, Ticket};

tokio::task_local! {
    /// The current task's scope. It puts the task's calls inside the lock, whichever handle they
    /// use.
    static CURRENT: Option<Arc<Scope>>;
}

/// The inside of one lock. The lock has stopped its files' queues, so the calls made inside it need
/// their own queues and their own order.
pub(crate) struct Scope {
    /// Identifies the scope's queues. The queues outside any lock have the id 0.
    pub id: u64,
    pub token: Arc<LockToken>,
    /// `None` once the lock is being released.
    calls: Mutex<Option<Mailbox>>,
    instance: Weak<Instance>,
    outer: Option<Arc<Scope>>,
}

impl Scope {
    pub fn open(instance: &Arc<Instance>, token: LockToken, outer: Option<Arc<Self>>) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let calls = Mutex::new(Some(Mailbox::start(&instance.host.arbiter, None)));
        Arc::new(Self {
            id: NEXT.fetch_add(1, Relaxed),
            token: token.into(),
            calls,
            instance: Arc::downgrade(instance),
            outer,
        })
    }

    /// The scope of the current task, or else that of a handle.
    pub fn nearest(of_handle: Option<&Arc<Self>>) -> Option<Arc<Self>> {
        CURRENT.try_with(Option::clone).ok().flatten().or_else(|| of_handle.cloned())
    }

    /// Enters a call into the innermost scope of its instance that is still open.
    pub fn join(
        of_handle: Option<&Arc<Self>>,
        instance: &Instance,
        is_barrier: bool,
    ) -> Option<(Arc<Self>, Ticket)> {
        let chains = [Self::nearest(None), of_handle.cloned()];
        let innermost = chains.into_iter().filter_map(|first| {
            std::iter::successors(first, |scope| scope.outer.clone()).find(|scope| {
                std::ptr::eq(scope.instance.as_ptr(), instance) && scope.calls.lock().is_some()
            })
        });
        // A nested lock is taken after the locks around it, so it has the highest id.
        let scope = innermost.max_by_key(|scope| scope.id)?;
        let ticket = scope.calls.lock().as_ref().map(|calls| calls.begin(is_barrier));
        ticket.map(|ticket| (scope, ticket)).or_else(|| Self::join(of_handle, instance, is_barrier))
    }

    /// Runs `future` so that all its calls are made inside this scope.
    pub fn enter<F: Future>(self: Arc<Self>, future: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(Some(self), future)
    }

    /// Makes the calls of `f` come from inside `scope`, whatever the current task is in.
    pub fn within<T>(scope: Option<Arc<Self>>, f: impl FnOnce() -> T) -> T {
        CURRENT.sync_scope(scope, f)
    }

    /// Lets no more calls join, and returns a ticket that comes after all those that have joined.
    pub fn close(&self) -> Option<Ticket> {
        self.calls.lock().take().map(|calls| calls.begin(false))
    }
}
