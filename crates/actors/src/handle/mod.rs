//! `Fileward`, the handle through which all calls are made, with its methods to read and change
//! files.

mod authorship;
mod commands;
mod hosts;
mod with;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fileward_core::api::{
    BytesRequest, BytesResult, ChangeRequest, EditRequest, Error, FilesResult, HistoryRequest,
    HistoryResult, Limits, PatchRequest, ReadRequest, ReadResult, Result, StatusResult,
    Transaction, UndoRequest, WriteRequest, WriteResult,
};
use fileward_core::ops::{ChangeOutput, CheckFresh, Mutation, Read, ReadBytes, SetStamp};
use fileward_core::{Caller, Engine, Terms};

use crate::admission::Counters;
use crate::dispatch::{Identity, Origin};
use crate::pending::Pending;
use crate::queries;

/// A handle that reads and changes the files under a set of roots. It is cheap to clone, and can be
/// sent between threads.
///
/// A call is queued as soon as you make it, and returns a [`Pending`]. Awaiting that only fetches
/// the result, so the calls on a file run in the order that you made them.
///
/// A handle from [`open`](Self::open) has no session. Give each agent its own handle from
/// [`session`](Self::session). fileward then keeps a *read stamp* for each file that the agent
/// reads, which records what it saw, and checks the agent's changes against those stamps.
#[derive(Clone)]
pub struct Fileward(pub(crate) Origin);

impl Fileward {
    fn with_identity(&self, identity: Identity) -> Self {
        Self(Origin { identity, ..self.0.clone() })
    }

    /// Returns a handle whose calls belong to one agent. The same name gives the same session,
    /// until you call [`close_session`](Self::close_session).
    ///
    /// # Errors
    ///
    /// `invalid_request` for an empty or very long name; `overloaded` if too many are open.
    pub fn session(&self, name: &str) -> Result<Self> {
        self.0.instance.sessions.open(self.0.engine(), name)?;
        Ok(self.with_identity(Identity::Named(name.into())))
    }

    /// Returns a handle with a new session for a sub-agent, which need not read again what this
    /// session has read. A file that was read in part still counts as read in part. After the fork,
    /// the two sessions are independent. The fork waits for this session's earlier calls, and its
    /// later calls wait for the fork.
    ///
    /// The call fails with `invalid_request` if this handle has no session, or if a session called
    /// `name` is already open.
    pub fn fork(&self, name: impl AsRef<str>) -> Pending<Self> {
        let (name, sessions) = (name.as_ref().to_owned(), self.0.instance.sessions.clone());
        let forked =
            Self(Origin { identity: Identity::Named(name.as_str().into()), ..self.0.for_result() });
        self.0.or_refuse(|| {
            let call = self.0.accept("fork", 0, true)?;
            let parent = call.session.clone().ok_or_else(|| {
                Error::invalid(
                    "Only a session can be forked: without one, no reads are remembered.",
                )
            })?;
            let child = sessions.open_new(self.0.engine(), &name)?;
            Ok(call.clone().run(async move {
                queries::fork(call, parent, child)
                    .await
                    .inspect_err(|_| sessions.close(&name))
                    .map(|()| forked)
            }))
        })
    }

    /// Returns a handle with a new session for a connection that several agents may share. Since
    /// fileward cannot tell those agents apart, replacing a file needs its `version`, and `undo`
    /// needs the change's id. The session ends when the last clone of the handle is dropped.
    #[must_use]
    pub fn connection(&self, label: &str) -> Self {
        self.with_identity(Identity::Connection(
            self.0.instance.sessions.start(Caller::connection(label), None),
        ))
    }

    /// Returns a handle with no session, on which any change to an existing file needs its
    /// `version`.
    #[must_use]
    pub fn stateless(&self) -> Self {
        self.with_identity(Identity::Bare(Arc::new(Caller::stateless())))
    }

    /// Returns the name under which the history records this handle's changes.
    pub fn session_name(&self) -> Option<&str> {
        match &self.0.identity {
            Identity::Bare(_) => None,
            Identity::Named(name) => Some(name),
            Identity::Connection(session) => session.caller.name(),
        }
    }

    /// The session's name, if the handle is one agent's. A connection may be several agents'.
    pub(crate) fn agent_name(&self) -> Option<&str> {
        if let Identity::Named(name) = &self.0.identity { Some(name) } else { None }
    }

    /// Frees the memory of this handle's session. Calls in flight finish with its stamps, and
    /// later ones start a new session. Stamps in the store stay there.
    pub fn close_session(&self) {
        match &self.0.identity {
            Identity::Bare(_) => {}
            Identity::Named(name) => self.0.instance.sessions.close(name),
            Identity::Connection(session) => {
                session.mailbox.clear();
                session.caller.forget();
            }
        }
    }

    /// Reads a text file or some of its lines, and records what the session saw.
    pub fn read(&self, request: impl Into<ReadRequest>) -> Pending<ReadResult> {
        self.0.call("read", Read::prepare(self.0.engine(), request.into()))
    }

    /// Reads the raw bytes of a whole file, text or not, and records that the session saw them.
    pub fn read_bytes(&self, path: impl AsRef<Path>) -> Pending<BytesResult> {
        self.0.call("read_bytes", ReadBytes::prepare(self.0.engine(), path.as_ref()))
    }

    /// Records that the session saw `bytes` as the whole content of `path`. Call this from your own
    /// read tool, so that the session can then change the file.
    pub fn stamp(&self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Pending<()> {
        self.0.call("stamp", SetStamp::prepare(self.0.engine(), path.as_ref(), bytes.into()))
    }

    /// Succeeds if the file is as the session last saw it, and otherwise fails with `not_read` or
    /// `stale`. The file can change right afterwards, unless you hold a [`lock`](Self::lock) on it.
    pub fn check_fresh(&self, path: impl AsRef<Path>) -> Pending<()> {
        self.0.call("check_fresh", CheckFresh::prepare(self.0.engine(), path.as_ref()))
    }

    /// Replaces text in a file. Either all of the request's edits are applied, or none is.
    pub fn edit(&self, request: EditRequest) -> Pending<WriteResult> {
        self.make("edit", request)
    }

    /// Creates a file, or replaces one that the caller has read in full.
    pub fn write(&self, request: WriteRequest) -> Pending<WriteResult> {
        self.make("write", request)
    }

    /// Like [`write`](Self::write), but takes any bytes. A stale write of bytes is never merged.
    pub fn write_bytes(&self, request: BytesRequest) -> Pending<WriteResult> {
        self.make("write_bytes", request)
    }

    /// Adds bytes at the end of a file, and creates the file if it is missing. No read is needed.
    pub fn append(
        &self,
        path: impl AsRef<Path>,
        bytes: impl Into<Vec<u8>>,
    ) -> Pending<WriteResult> {
        self.make("append", Transaction::new().append(path, bytes))
    }

    /// Replaces a file's bytes with what `f` returns. `f` gets the current bytes, or `None` if the
    /// file is missing, so no read is needed. It runs on an I/O thread, and runs again if its first
    /// result could not be committed.
    pub fn update(
        &self,
        path: impl AsRef<Path>,
        f: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>> + Send + 'static,
    ) -> Pending<WriteResult> {
        self.make("update", Transaction::new().update(path, f))
    }

    /// Removes a file that the session has read. For a symbolic link, it removes the link itself.
    pub fn remove(&self, path: impl AsRef<Path>) -> Pending<FilesResult> {
        self.make("remove", Transaction::new().remove(path))
    }

    /// Moves a file to a path that does not exist yet. For a symbolic link, it moves the link
    /// itself. No read is needed.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Pending<FilesResult> {
        self.make("rename", Transaction::new().rename(from, to))
    }

    /// Copies a file and its permissions to a path that does not exist yet. No read is needed.
    /// Whatever the session has read of the original counts as read in the copy.
    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Pending<FilesResult> {
        self.make("copy", Transaction::new().copy(from, to))
    }

    /// Changes several files together. Either all of the changes are made, or none is.
    pub fn transact(&self, transaction: Transaction) -> Pending<FilesResult> {
        self.make("transact", transaction)
    }

    /// Applies a unified diff, or a patch in the `*** Begin Patch` format, as one transaction.
    pub fn apply_patch(&self, request: PatchRequest) -> Pending<FilesResult> {
        self.make("apply_patch", request)
    }

    /// Makes a call that joins no file's queue. `work` runs after the session's earlier calls.
    fn look_up<T: Send + 'static>(
        &self,
        name: &'static str,
        work: impl FnOnce(&Engine, &Arc<Caller>, &Terms) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        self.0.query(name, false, async |call| {
            queries::after_earlier(&call).await?;
            let (caller, terms) = (call.caller.clone(), call.settings.terms.clone());
            call.instance.executor.blocking(move |engine| work(engine, &caller, &terms)).await
        })
    }

    fn make<T: ChangeOutput>(
        &self,
        name: &'static str,
        request: impl Into<ChangeRequest>,
    ) -> Pending<T> {
        self.change(name, request.into(), |output| output)
    }

    /// Makes the call for any request that changes files, and passes its output through `finish`.
    pub(crate) fn change<O: ChangeOutput, T: Send + 'static>(
        &self,
        name: &'static str,
        request: ChangeRequest,
        finish: impl FnOnce(O) -> T + Send + 'static,
    ) -> Pending<T> {
        let prepared = match request {
            ChangeRequest::Transaction(steps) => Mutation::transaction(self.0.engine(), steps),
            ChangeRequest::Patch(patch) => Mutation::patch(self.0.engine(), patch),
            ChangeRequest::Undo(undo) => {
                let is_barrier = !undo.has_ids();
                return self.0.query(name, is_barrier, async |call| {
                    queries::undo(call, undo).await.map(finish)
                });
            }
        };
        self.0.call_for(name, prepared, finish)
    }

    /// Lists the files that the session has read and that are different now. It waits for the
    /// session's earlier calls.
    pub fn status(&self) -> Pending<StatusResult> {
        self.0.query("status", false, queries::status)
    }

    /// Lists changes, newest first. It waits for the session's earlier calls.
    pub fn history(&self, request: HistoryRequest) -> Pending<HistoryResult> {
        self.0.query("history", false, |call| queries::history(call, request))
    }

    /// Takes back one change or a whole task, and keeps later changes to other lines. It waits for
    /// the session's earlier calls, and only then takes its place in the files' queues.
    ///
    /// If the request has no change id, the session's later calls wait for the undo, so that it
    /// cannot take back one of them.
    pub fn undo(&self, request: UndoRequest) -> Pending<FilesResult> {
        self.make("undo", request)
    }

    /// Returns the limits in force.
    pub fn limits(&self) -> &Limits {
        self.0.engine().limits()
    }

    /// Returns counts of what the instance is doing and has done.
    pub fn counters(&self) -> Counters {
        self.0.instance.executor.admission.counters(self.0.instance.sessions.count.load(Relaxed))
    }
}

impl fmt::Debug for Fileward {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fileward").field("session", &self.session_name()).finish_non_exhaustive()
    }
}
