//! What all handles of one fileward share.

use std::sync::Arc;

use actix::Addr;
use fileward_core::LockToken;

use crate::executor::Executor;
use crate::host::Host;
use crate::session::Registry;
use crate::supervisor::{Request, Supervisor};

/// It lives until the handles and all their calls are gone.
pub(crate) struct Instance {
    pub executor: Arc<Executor>,
    pub supervisor: Addr<Supervisor>,
    pub sessions: Arc<Registry>,
    pub host: Host,
    pub mailboxes: crate::messages::Mailboxes,
    /// The lock of a parent process.
    pub inherited: Option<Arc<LockToken>>,
}

impl Instance {
    pub fn stop(&self) {
        self.supervisor.do_send(Request::Stop);
        self.executor.pool.close();
        self.host.stop();
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.stop();
    }
}
