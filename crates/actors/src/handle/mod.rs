//! The handle, and its operations.

mod authorship;
mod commands;
mod hosts;
mod with;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fileward_core::Caller;
use fileward_core::api::{
    BytesRequest, BytesResult, ChangeRequest, EditRequest, Error, FilesResult, HistoryRequest,
    HistoryResult, Limits, PatchRequest, ReadRequest, ReadResult, Result, StatusResult,
    Transaction, UndoRequest, WriteRequest, WriteResult,
};
use fileward_core::ops::{ChangeOutput, CheckFresh, Mutation, Read, ReadBytes, SetStamp};

use crate::admission::Counters;
use crate::dispatch::{Identity, Origin};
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

    /// A handle with a new session for a sub-agent, which has read what this session has: a file
    /// that was read in part counts as read in part. From then on the two are apart. The session's
    /// earlier calls count, and its later ones wait for the fork.
    ///
    /// It is `invalid_request` on a handle with no session, and if `name` is open already.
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

    /// Reads a text file or some of its lines, and stamps it for the session.
    pub fn read(&self, request: impl Into<ReadRequest>) -> Pending<ReadResult> {
        self.0.call("read", Read::prepare(self.0.engine(), request.into()))
    }

    /// Reads all of any file as it is stored, and stamps it for the session.
    pub fn read_bytes(&self, path: impl AsRef<Path>) -> Pending<BytesResult> {
        self.0.call("read_bytes", ReadBytes::prepare(self.0.engine(), path.as_ref()))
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
        self.make("edit", request)
    }

    /// Creates a file, or replaces one that the caller has seen whole.
    pub fn write(&self, request: WriteRequest) -> Pending<WriteResult> {
        self.make("write", request)
    }

    /// As [`write`](Self::write), with any bytes. If the file is stale, it is never merged.
    pub fn write_bytes(&self, request: BytesRequest) -> Pending<WriteResult> {
        self.make("write_bytes", request)
    }

    /// Adds bytes at the end of a file, which is created if it is missing. Needs no read.
    pub fn append(
        &self,
        path: impl AsRef<Path>,
        bytes: impl Into<Vec<u8>>,
    ) -> Pending<WriteResult> {
        self.make("append", Transaction::new().append(path, bytes))
    }

    /// Replaces a file's bytes (`None` if it is missing) with what `f` makes of them. Needs no
    /// read. `f` runs on an I/O thread, and again if its first outcome could not be committed.
    pub fn update(
        &self,
        path: impl AsRef<Path>,
        f: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>> + Send + 'static,
    ) -> Pending<WriteResult> {
        self.make("update", Transaction::new().update(path, f))
    }

    /// Removes a file that the session has read, or a symbolic link itself.
    pub fn remove(&self, path: impl AsRef<Path>) -> Pending<FilesResult> {
        self.make("remove", Transaction::new().remove(path))
    }

    /// Moves a file, or a symbolic link itself, to a path where nothing is. Needs no read.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Pending<FilesResult> {
        self.make("rename", Transaction::new().rename(from, to))
    }

    /// Copies a file and its permissions to a path where nothing is. Needs no read. The session
    /// knows the copy as well as it knows the original.
    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Pending<FilesResult> {
        self.make("copy", Transaction::new().copy(from, to))
    }

    /// Changes several files, all or none.
    pub fn transact(&self, transaction: Transaction) -> Pending<FilesResult> {
        self.make("transact", transaction)
    }

    /// Applies a unified diff, or a patch in the `*** Begin Patch` format, as one transaction.
    pub fn apply_patch(&self, request: PatchRequest) -> Pending<FilesResult> {
        self.make("apply_patch", request)
    }

    fn make<T: ChangeOutput>(
        &self,
        name: &'static str,
        request: impl Into<ChangeRequest>,
    ) -> Pending<T> {
        self.change(name, request.into(), |output| output)
    }

    /// Makes the call for any request that changes files, and answers with what `finish` makes of its output.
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
    /// With no change id, the session's later calls wait for it in turn, so that none of them
    /// is taken back.
    pub fn undo(&self, request: UndoRequest) -> Pending<FilesResult> {
        self.make("undo", request)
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
