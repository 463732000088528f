//! The handle, and the operations that are one call each.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use fileward_core::api::{
    EditRequest, FilesResult, Limits, PatchRequest, ReadRequest, ReadResult, Result, Transaction,
    WriteRequest, WriteResult,
};
use fileward_core::engine::{Call, Caller, Reply};

use crate::dispatch::{Identity, Instance};
use crate::session::Session;
use crate::turn::Inside;
use crate::{Builder, Counters, Pending};

/// Reads and changes the files under a set of roots. Cheap to clone, and to send between threads.
///
/// Each operation takes its place in its file's queue when the method is called, and returns a
/// [`Pending`] answer. A handle from [`open`](Self::open) has no session; one from
/// [`session`](Self::session) is checked against what that session has read.
#[derive(Clone)]
pub struct Fileward {
    pub(crate) instance: Arc<Instance>,
    pub(crate) identity: Identity,
    /// The held turn that this handle was given by.
    pub(crate) inside: Option<Arc<Inside>>,
}

pub(crate) fn files(reply: Reply) -> Option<FilesResult> {
    if let Reply::Files(result) = reply { Some(result) } else { None }
}

fn one_file(reply: Reply) -> Option<WriteResult> {
    files(reply)?.into_single()
}

impl Fileward {
    pub(crate) fn new(instance: Instance) -> Self {
        Self {
            identity: Identity::Bare(instance.anonymous.clone()),
            instance: Arc::new(instance),
            inside: None,
        }
    }

    /// Serves the files under `root`, with the default options.
    ///
    /// # Errors
    ///
    /// `invalid_request` if `root` is not a folder.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        Self::builder(root).build()
    }

    /// Starts the options for `root`, which holds `.fileward/` and is the base of paths in results.
    pub fn builder(root: impl AsRef<Path>) -> Builder {
        Builder::new(root.as_ref())
    }

    fn with_identity(&self, identity: Identity) -> Self {
        Self { identity, ..self.clone() }
    }

    /// A handle whose calls belong to one agent. The same name gives the same session, until
    /// [`close_session`](Self::close_session).
    ///
    /// # Errors
    ///
    /// `invalid_request` for an empty or very long name; `overloaded` if too many are open.
    pub fn session(&self, name: &str) -> Result<Self> {
        self.instance.session(name)?;
        Ok(self.with_identity(Identity::Named(name.into())))
    }

    /// A handle with a new session for a connection that may carry several agents. There,
    /// replacing a file needs its `version`, and `undo` needs the change's id. The session ends
    /// with the last clone of the handle.
    #[must_use]
    pub fn connection(&self, label: &str) -> Self {
        let Instance { host, shared, .. } = &*self.instance;
        self.with_identity(Identity::Connection(Session::open(
            Caller::connection(label),
            &host.arbiter,
            shared,
        )))
    }

    /// A handle with no session, on which any change to an existing file needs its `version`.
    #[must_use]
    pub fn stateless(&self) -> Self {
        self.with_identity(Identity::Bare(Arc::new(Caller::stateless())))
    }

    /// The name that the history gives for this handle's changes.
    pub fn session_name(&self) -> Option<&str> {
        match &self.identity {
            Identity::Bare(_) => None,
            Identity::Named(name) => Some(name),
            Identity::Connection(session) => session.caller.name(),
        }
    }

    /// Frees the memory of this handle's session. Calls in flight finish with its stamps, and
    /// later ones start a new session. Stamps in the store stay there.
    pub fn close_session(&self) {
        match &self.identity {
            Identity::Bare(_) => {}
            Identity::Named(name) => drop(self.instance.sessions.lock().remove(name)),
            Identity::Connection(session) => session.clear(),
        }
    }

    /// Reads a text file or some of its lines, and stamps it for the session.
    pub fn read(&self, request: impl Into<ReadRequest>) -> Pending<ReadResult> {
        let shape = |reply| if let Reply::Read(result) = reply { Some(result) } else { None };
        self.call("read", |engine, caller| Call::read(engine, caller, request.into()), shape)
    }

    /// Stamps `bytes` as all that the session saw of `path`, for an embedder's own read tool.
    pub fn stamp(&self, path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Pending<()> {
        self.call(
            "stamp",
            |engine, caller| Call::stamp(engine, caller, path.as_ref(), bytes.into()),
            |_| Some(()),
        )
    }

    /// Succeeds if the file is as the session last saw it, and is `not_read` or `stale` otherwise.
    /// The answer stays true only inside [`with_lock`](Self::with_lock).
    pub fn check_fresh(&self, path: impl AsRef<Path>) -> Pending<()> {
        self.call(
            "check_fresh",
            |engine, caller| Call::check(engine, caller, path.as_ref()),
            |_| Some(()),
        )
    }

    /// Replaces text in a file: all edits of the request, or none.
    pub fn edit(&self, request: EditRequest) -> Pending<WriteResult> {
        self.change("edit", Transaction::new().edit(request), one_file)
    }

    /// Creates a file, or replaces one that the caller has seen whole.
    pub fn write(&self, request: WriteRequest) -> Pending<WriteResult> {
        self.change("write", Transaction::new().write(request), one_file)
    }

    /// Adds bytes at the end of a file, which is created if it is missing. Needs no read.
    pub fn append(
        &self,
        path: impl AsRef<Path>,
        bytes: impl Into<Vec<u8>>,
    ) -> Pending<WriteResult> {
        self.change("append", Transaction::new().append(path, bytes), one_file)
    }

    /// Replaces a file's bytes (`None` if it is missing) with what `f` makes of them. Needs no
    /// read. `f` runs on an I/O thread, and again if its first outcome could not be committed.
    pub fn update(
        &self,
        path: impl AsRef<Path>,
        f: impl FnMut(Option<&[u8]>) -> Result<Vec<u8>> + Send + 'static,
    ) -> Pending<WriteResult> {
        self.change("update", Transaction::new().update(path, f), one_file)
    }

    /// Removes a file that the session has read, or a symbolic link itself.
    pub fn remove(&self, path: impl AsRef<Path>) -> Pending<FilesResult> {
        self.change("remove", Transaction::new().remove(path), files)
    }

    /// Moves a file, or a symbolic link itself, to a path where nothing is. Needs no read.
    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> Pending<FilesResult> {
        self.change("rename", Transaction::new().rename(from, to), files)
    }

    /// Changes several files, all or none.
    pub fn transact(&self, transaction: Transaction) -> Pending<FilesResult> {
        self.change("transact", transaction, files)
    }

    /// Applies a unified diff, or a patch in the `*** Begin Patch` format, as one transaction.
    pub fn apply_patch(&self, request: PatchRequest) -> Pending<FilesResult> {
        self.call("apply_patch", |engine, caller| Call::patch(engine, caller, request), files)
    }

    fn change<T: Send + 'static>(
        &self,
        operation: &'static str,
        transaction: Transaction,
        shape: fn(Reply) -> Option<T>,
    ) -> Pending<T> {
        self.call(operation, |engine, caller| Call::change(engine, caller, transaction), shape)
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        self.instance.shared.engine.limits()
    }

    /// What the instance is doing and has done.
    pub fn counters(&self) -> Counters {
        self.instance.shared.admission.counters()
    }

    /// Refuses new calls on all handles at once. The future waits until the accepted calls are
    /// answered, then closes the store and ends the threads.
    ///
    /// Without it, accepted calls still finish after the last handle is dropped, unless the
    /// process or the host's `System` ends first.
    pub fn shutdown(&self) -> impl Future<Output = ()> + Send + use<> {
        let instance = self.instance.clone();
        instance.shared.admission.close();
        async move {
            instance.shared.admission.drained().await;
            let (shared, sessions) =
                (instance.shared.clone(), std::mem::take(&mut *instance.sessions.lock()));
            let close = move || {
                shared.engine.close();
                sessions.values().for_each(|session| session.caller.release());
                Ok(())
            };
            let _ = instance.shared.pool.run(close).await;
            instance.stop();
        }
    }
}

impl fmt::Debug for Fileward {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fileward").field("session", &self.session_name()).finish_non_exhaustive()
    }
}
