//! The handle, and its operations.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fileward_core::Caller;
use fileward_core::api::{
    EditRequest, FilesResult, HistoryRequest, HistoryResult, Limits, PatchRequest, ReadRequest,
    ReadResult, Result, StatusResult, Transaction, UndoRequest, WriteRequest, WriteResult,
};
use fileward_core::ops::{Change, ChangeOutput, CheckFresh, Read, SetStamp};

use crate::admission::Counters;
use crate::dispatch::{Accepted, Identity, Origin};
use crate::pending::Pending;
use crate::queries;

/// Reads and changes the files under a set of roots. Cheap to clone, and to send between threads.
///
/// Each operation takes its place in its file's queue when the method is called, and returns a
/// [`Pending`] answer. A handle from [`open`](Self::open) has no session; one from
/// [`session`](Self::session) is checked against what that session has read.
#[derive(Clone)]
pub struct Fileward(pub(crate) Origin);

impl Fileward {
    fn with_identity(&self, identity: Identity) -> Self {
        Self(Origin { identity, ..self.0.clone() })
    }

    /// A handle whose calls belong to one agent. The same name gives the same session, until
    /// [`close_session`](Self::close_session).
    ///
    /// # Errors
    ///
    /// `invalid_request` for an empty or very long name; `overloaded` if too many are open.
    pub fn session(&self, name: &str) -> Result<Self> {
        self.0.instance.sessions.open(self.0.engine(), name)?;
        Ok(self.with_identity(Identity::Named(name.into())))
    }

    /// A handle with a new session for a connection that may carry several agents. There,
    /// replacing a file needs its `version`, and `undo` needs the change's id. The session ends
    /// with the last clone of the handle.
    #[must_use]
    pub fn connection(&self, label: &str) -> Self {
        self.with_identity(Identity::Connection(
            self.0.instance.sessions.start(Caller::connection(label), None),
        ))
    }

    /// A handle with no session, on which any change to an existing file needs its `version`.
    #[must_use]
    pub fn stateless(&self) -> Self {
        self.with_identity(Identity::Bare(Arc::new(Caller::stateless())))
    }

    /// The name that the history gives for this handle's changes.
    pub fn session_name(&self) -> Option<&str> {
        match &self.0.identity {
            Identity::Bare(_) => None,
            Identity::Named(name) => Some(name),
            Identity::Connection(session) => session.caller.name(),
        }
    }

    /// Frees the memory of this handle's session. Calls in flight finish with its stamps, and
    /// later ones start a new session. Stamps in the store stay there.
    pub fn close_session(&self) {
        match &self.0.identity {
            Identity::Bare(_) => {}
            Identity::Named(name) => self.0.instance.sessions.close(name),
            Identity::Connection(session) => session.mailbox.clear(),
        }
    }

    /// Reads a text file or some of its lines, and stamps it for the session.
    pub fn read(&self, request: impl Into<ReadRequest>) -> Pending<ReadResult> {
        self.0.call("read", Read::prepare(self.0.engine(), request.into()))
    }

    /// Stamps `bytes` as all that the session saw of `path`, for an embedder's own read tool.
    pub fn stamp(&self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Pending<()> {
        self.0.call("stamp", SetStamp::prepare(self.0.engine(), path.as_ref(), bytes.into()))
    }

    /// Succeeds if the file is as the session last saw it, and is `not_read` or `stale` otherwise.
    /// The answer stays true only inside a [`lock`](Self::lock).
    pub fn check_fresh(&self, path: impl AsRef<Path>) -> Pending<()> {
        self.0.call("check_fresh", CheckFresh::prepare(self.0.engine(), path.as_ref()))
    }

    /// Replaces text in a file: all edits of the request, or none.
    pub fn edit(&self, request: EditRequest) -> Pending<WriteResult> {
        self.change("edit", Transaction::new().edit(request))
    }

    /// Creates a file, or replaces one that the caller has seen whole.
    pub fn write(&self, request: WriteRequest) -> Pending<WriteResult> {
        self.change("write", Transaction::new().write(request))
    }

    /// Adds bytes at the end of a file, which is created if it is missing. Needs no read.
    pub fn append(
        &self,
        path: impl AsRef<Path>,
        bytes: impl Into<Vec<u8>>,
    ) -> Pending<WriteResult> {
        self.change("append", Transaction::new().append(path, bytes))
    }

    /// Replaces a file's bytes (`None` if it is missing) with what `f` makes of them. Needs no
    /// read. `f` runs on an I/O thread, and again if its first outcome could not be committed.
    pub fn update(
        &self,
        path: impl AsRef<Path>,
        f: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>> + Send + 'static,
    ) -> Pending<WriteResult> {
        self.change("update", Transaction::new().update(path, f))
    }

    /// Removes a file that the session has read, or a symbolic link itself.
    pub fn remove(&self, path: impl AsRef<Path>) -> Pending<FilesResult> {
        self.change("remove", Transaction::new().remove(path))
    }

    /// Moves a file, or a symbolic link itself, to a path where nothing is. Needs no read.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Pending<FilesResult> {
        self.change("rename", Transaction::new().rename(from, to))
    }

    /// Changes several files, all or none.
    pub fn transact(&self, transaction: Transaction) -> Pending<FilesResult> {
        self.change("transact", transaction)
    }

    /// Applies a unified diff, or a patch in the `*** Begin Patch` format, as one transaction.
    pub fn apply_patch(&self, request: PatchRequest) -> Pending<FilesResult> {
        self.0.call("apply_patch", Change::prepare_patch(self.0.engine(), request))
    }

    fn change<T: ChangeOutput>(&self, name: &'static str, transaction: Transaction) -> Pending<T> {
        self.0.call(name, Change::prepare(self.0.engine(), transaction))
    }

    /// Lists the files that the session has read and that are different now. It waits for the
    /// session's earlier calls.
    pub fn status(&self) -> Pending<StatusResult> {
        self.query("status", false, queries::status)
    }

    /// Lists changes, newest first. It waits for the session's earlier calls.
    pub fn history(&self, request: HistoryRequest) -> Pending<HistoryResult> {
        self.query("history", false, |call| queries::history(call, request))
    }

    /// Takes back one change, and keeps later changes to other lines. It waits for the session's
    /// earlier calls, and only then takes its place in the files' queues.
    ///
    /// With no change id, the session's later calls wait for it in turn, so that none of them
    /// becomes the newest change.
    pub fn undo(&self, request: UndoRequest) -> Pending<FilesResult> {
        self.query("undo", request.change.is_none(), |call| queries::undo(call, request))
    }

    fn query<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        name: &'static str,
        is_barrier: bool,
        steps: impl FnOnce(Arc<Accepted>) -> F,
    ) -> Pending<T> {
        self.0.or_refuse(|| {
            self.0.accept(name, 0, is_barrier).map(|call| call.clone().run(steps(call)))
        })
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        self.0.engine().limits()
    }

    /// What the instance is doing and has done.
    pub fn counters(&self) -> Counters {
        self.0.instance.executor.admission.counters(self.0.instance.sessions.count.load(Relaxed))
    }
}

impl fmt::Debug for Fileward {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fileward").field("session", &self.session_name()).finish_non_exhaustive()
    }
}
