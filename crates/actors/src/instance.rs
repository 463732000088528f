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

/// An instance lives until its handles and all their calls are gone. See `shutdown` for its end.
pub(crate) struct Instance {
    pub executor: Arc<Executor>,
    pub supervisor: Addr<Supervisor>,
    pub sessions: Arc<Registry>,
    pub host: Host,
    pub mailboxes: Mailboxes,
    pub subscriptions: crate::events::Subscriptions,
    /// The token of a parent process's lock, if this instance's calls are made inside one.
    pub inherited: Option<Arc<LockToken>>,
    /// The task that closes the store when it is idle.
    pub reaper: AbortHandle,
    /// The outcome of the shutdown, once there has been one.
    pub closed: OnceCell<Result<()>>,
}
