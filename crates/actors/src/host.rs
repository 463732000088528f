//! Chooses the thread for an instance's actors, and keeps the shared threads alive meanwhile.

use std::sync::Arc;

use actix::{Arbiter, ArbiterHandle};
use fileward_core::api::Result;
use parking_lot::Mutex;

use crate::runtime::Runtime;
use crate::threads::Threads;

pub(crate) struct Host {
    pub arbiter: ArbiterHandle,
    /// `None` once the instance has stopped, so that its handles keep no thread alive.
    pub runtime: Mutex<Option<Arc<Runtime>>>,
    pub threads: Arc<Threads>,
}

impl Host {
    pub fn find(runtime: Arc<Runtime>, own_thread: bool) -> Result<Self> {
        // A thread remembers its `System` even when that is not running.
        let running = !own_thread && tokio::runtime::Handle::try_current().is_ok();
        let callers = Arbiter::try_current().filter(|arbiter| running && arbiter.alive());
        let arbiter = callers.map_or_else(|| runtime.arbiter(), Ok)?;
        Ok(Self { arbiter, threads: runtime.threads.clone(), runtime: Some(runtime).into() })
    }
}
