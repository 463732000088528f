//! What all handles of one fileward share.

use std::sync::Arc;

use actix::Addr;
use fileward_core::LockToken;
use fileward_core::api::Result;
use futures_util::future::AbortHandle;
use tokio::sync::OnceCell;

use crate::executor::Executor;
use crate::host::Host;
use crate::session::Registry;
use crate::supervisor::Supervisor;
use crate::task::Mailboxes;

/// It lives until the handles and all their calls are gone. `shutdown` has how it ends.
pub(crate) struct Instance {
    pub executor: Arc<Executor>,
    pub supervisor: Addr<Supervisor>,
    pub sessions: Arc<Registry>,
    pub host: Host,
    pub mailboxes: Mailboxes,
    pub subscriptions: crate::events::Subscriptions,
    /// The lock of a parent process.
    pub inherited: Option<Arc<LockToken>>,
    /// The task that closes the store when it is idle.
    pub reaper: AbortHandle,
    /// How it was shut down.
    pub closed: OnceCell<Result<()>>,
}
