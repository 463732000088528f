//! What `fileward hook` needs to guard a host's own tools.

use std::sync::Arc;

use fileward_core::api::{ChangeRequest, FilesResult, Result};
use fileward_core::ops::lease::{self, BeginChange, EndChange};
use fileward_core::ops::presence::{self, Presence};
use fileward_core::ops::{self, command};

use super::Fileward;
use super::commands::as_runner;
use crate::dispatch::Accepted;
use crate::pending::Pending;

/// These suit a process that makes one call and ends. They are not a stable API.
#[doc(hidden)]
impl Fileward {
    /// Checks a change that a host's tool is about to make, and leases its files. `call` is an id
    /// that distinguishes this change from the session's others.
    pub fn begin_change(&self, call: &str, request: ChangeRequest) -> Pending<()> {
        let session = self.session_name().unwrap_or_default();
        self.0.call("begin_change", BeginChange::prepare(self.0.engine(), session, call, request))
    }

    /// Records what that tool did, and ends the lease.
    pub fn end_change(&self, call: &str, request: ChangeRequest) -> Pending<FilesResult> {
        let id = call.to_owned();
        self.0.query("end_change", false, async move |call| {
            let session = call.caller.name().unwrap_or_default();
            let prepared =
                EndChange::prepare(&call.instance.executor.engine, session, &id, request)?;
            let result = call.part(prepared).await;
            release(call, id).await.and(result)
        })
    }

    /// Ends the lease of a tool that has failed, and records nothing.
    pub fn cancel_change(&self, call: &str) -> Pending<()> {
        let id = call.to_owned();
        self.0.query("cancel_change", false, |call| release(call, id))
    }

    /// Gives up the session's leases and guarded commands, for which no closing call will come.
    pub fn abandon_calls(&self) -> Pending<()> {
        self.0.query("abandon_calls", true, async |call| {
            as_runner(&call, |engine, runner| {
                lease::release(engine, runner.caller, None);
                command::abandon(engine, runner)
            })
            .await
        })
    }

    /// Returns the notices about others' changes that the session has not been given yet.
    pub fn news(&self) -> Pending<Vec<String>> {
        self.look_up("news", |engine, caller, terms| Ok(ops::catch_up(engine, caller, terms)))
    }

    /// Notes that the session is live, or has ended.
    pub fn announce(&self, presence: &Presence) -> Result<()> {
        presence::announce(self.0.engine(), self.session_name().unwrap_or_default(), presence)
    }

    /// What was last announced of a session.
    pub fn presence(&self, session: &str) -> Option<Presence> {
        presence::of(self.0.engine(), session).map(|it| it.0)
    }

    /// Lists the session and command line of each running guarded command, newest first.
    pub fn commands_under_way(&self) -> Vec<(String, String)> {
        command::under_way(self.0.engine())
    }
}

async fn release(call: Arc<Accepted>, id: String) -> Result<()> {
    let caller = call.caller.clone();
    let release = move |engine: &_| {
        lease::release(engine, &caller, Some(&id));
        Ok(())
    };
    call.instance.executor.blocking(release).await
}
