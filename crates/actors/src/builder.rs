//! The builder, which sets an instance's options and starts its actors.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use actix::Actor;
use fileward_core::api::{HardLinks, Limits, OnStale, Result};
use fileward_core::{Caller, Engine, LockToken, NamedSessions, Options, Store};
use futures_util::FutureExt;
use futures_util::future::abortable;
use tokio::sync::OnceCell;

use crate::dispatch::{Identity, Origin};
use crate::executor::Executor;
use crate::handle::Fileward;
use crate::host::Host;
use crate::instance::Instance;
use crate::runtime::Runtime;
use crate::session::Registry;
use crate::supervisor::{Reaping, Supervisor};
use crate::workers;

/// Sets up a [`Fileward`]. Every default is the safe choice.
#[derive(Clone)]
#[must_use]
pub struct Builder {
    options: Options,
    named_sessions: NamedSessions,
    reaping: Reaping,
    io_threads: usize,
    own_thread: bool,
    session_idle_time: Option<Duration>,
    lock_token: Option<String>,
}

impl Fileward {
    /// Serves the files under `root`, with the default options.
    ///
    /// # Errors
    ///
    /// `invalid_request` if `root` is not a folder.
    pub fn open(root: impl AsRef<Path>) -> Result<Self> {
        Self::builder(root).build()
    }

    /// Returns a builder for an instance that serves the files under `root`. This first root
    /// decides where the store is kept, and the paths in results are relative to it.
    pub fn builder(root: impl AsRef<Path>) -> Builder {
        Builder {
            options: Options { roots: vec![root.as_ref().into()], ..Options::default() },
            named_sessions: NamedSessions::default(),
            reaping: Reaping { idle_time: Duration::from_secs(5), max_idle: 256 },
            io_threads: workers::COMMON,
            own_thread: true,
            session_idle_time: None,
            lock_token: None,
        }
    }
}

impl Builder {
    /// Adds another root: a folder whose files may be read and changed.
    pub fn root(mut self, root: impl AsRef<Path>) -> Self {
        self.options.roots.push(root.as_ref().into());
        self
    }

    /// Sets the folder that relative paths start from. The default is the first root.
    pub fn working_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.options.working_dir = Some(folder.as_ref().into());
        self
    }

    /// Makes results and errors show each path in a form that can be passed to another call:
    /// relative to the working folder, or absolute while relative paths are refused. By default,
    /// the paths that they show are relative to the first root.
    pub fn usable_paths(mut self, usable: bool) -> Self {
        self.options.shows_usable_paths = usable;
        self
    }

    /// Refuses relative paths while the first root's repository has linked worktrees. Use this if
    /// an agent may move to another worktree without telling you, because its relative paths would
    /// then lead to the wrong files. It is off by default.
    pub fn guard_worktrees(mut self, guard: bool) -> Self {
        self.options.guards_worktrees = guard;
        self
    }

    /// Sets what happens to a change if its file has changed since the caller read it.
    pub fn on_stale(mut self, on_stale: OnStale) -> Self {
        self.options.on_stale = on_stale;
        self
    }

    /// Sets what happens to a change if its file has a hard link outside the roots.
    pub fn hard_links(mut self, policy: HardLinks) -> Self {
        self.options.hard_links = policy;
        self
    }

    /// Sets whether a session must read a file before changing it. This is on by default.
    ///
    /// With `false`, no call is refused as `not_read` or `partial_read`. That suits a runtime whose
    /// reads do not go through fileward.
    pub fn read_check(mut self, check: bool) -> Self {
        self.options.skips_read_check = !check;
        self
    }

    /// Lets a session edit or patch a file that it has not read, since the old text has to match
    /// anyway. Replacing or removing a file still needs a read. This suits agents that also look at
    /// files with `grep` or `cat`. It is off by default.
    pub fn unread_edits(mut self, allow: bool) -> Self {
        self.options.allows_unread_edits = allow;
        self
    }

    /// Sets whether a change is synced to disk before its call is answered. This is on by default.
    ///
    /// With `false`, a change survives a crash of the process, but may not survive a power cut.
    pub fn sync(mut self, sync: bool) -> Self {
        self.options.skips_sync = !sync;
        self
    }

    /// Sets what the store keeps. Without the `sqlite` feature, nothing is stored.
    pub fn store(mut self, store: Store) -> Self {
        self.options.store = store;
        self
    }

    /// Sets whether named sessions are remembered after the process ends.
    pub fn named_sessions(mut self, storage: NamedSessions) -> Self {
        self.named_sessions = storage;
        self
    }

    /// Sets how long a named session stays open without calls. By default, a session whose read
    /// stamps are in the store closes after 5 minutes. Any other session stays open, because
    /// closing it would lose its stamps.
    pub fn session_idle_time(mut self, time: Duration) -> Self {
        self.session_idle_time = Some(time);
        self
    }

    /// Replaces the default limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.limits = limits;
        self
    }

    /// Sets how long an unused file actor is kept, and how long an unused store stays open. The
    /// default is 5 seconds.
    pub fn idle_time(mut self, time: Duration) -> Self {
        self.reaping.idle_time = time;
        self
    }

    /// Sets how many file actors may be idle at once. The default is 256.
    pub fn max_idle_actors(mut self, count: usize) -> Self {
        self.reaping.max_idle = count;
        self
    }

    /// Sets how many threads this instance may use at once for blocking I/O. The default is 16.
    ///
    /// All instances of a process share one pool. A count above 16 makes that pool larger.
    pub fn io_threads(mut self, count: usize) -> Self {
        self.io_threads = count.max(1);
        self
    }

    /// Sets whether the actors run on fileward's own thread, which all instances share. This is on
    /// by default.
    ///
    /// With `false` they run on the current actix arbiter, if there is one, which saves each call
    /// a wake-up. That arbiter must then keep running until [`Fileward::shutdown`] has returned:
    /// if it ends, as an actix-web worker may, pending and later calls fail with `io`.
    pub fn own_thread(mut self, own: bool) -> Self {
        self.own_thread = own;
        self
    }

    /// Runs `transform`, such as a formatter, on the new text of each edit, write and patch.
    ///
    /// The function runs under the file's lock, so its output is part of the caller's change and
    /// does not make the caller's read stale. It gets the absolute path and the text with LF line
    /// endings; the file keeps its own encoding and line endings. If the function fails, the change
    /// is `rejected`. For work that is async or slow, use [`Fileward::with_hook`].
    pub fn transform(
        mut self,
        transform: impl Fn(&Path, &str) -> Result<String, String> + Send + Sync + 'static,
    ) -> Self {
        self.options.transform = Some(Arc::new(transform));
        self
    }

    /// Lets this instance's calls work on files that a parent process has locked, for as long as
    /// that lock lasts. `token` is the value of [`TURN_VARIABLE`](crate::TURN_VARIABLE).
    pub fn inside_turn(mut self, token: &str) -> Self {
        self.lock_token = Some(token.into());
        self
    }

    /// Lets the project's own tests see and fail each system call.
    #[cfg(feature = "test-hooks")]
    pub fn probe(mut self, probe: Arc<dyn fileward_core::test_hooks::Probe>) -> Self {
        self.options.probe = Some(probe);
        self
    }

    /// Starts the instance, and returns a handle to it.
    ///
    /// # Errors
    ///
    /// `invalid_request` if a root is not a folder.
    pub fn build(self) -> Result<Fileward> {
        let inherited = self.lock_token.as_deref().map(LockToken::parse).transpose()?.map(Arc::new);
        let (engine, runtime) = (Engine::new(self.options)?, Runtime::shared());
        let executor = Executor::new(engine, &runtime, self.io_threads);
        let host = Host::find(runtime, self.own_thread)?;
        let (reaping, reaper) =
            abortable(executor.clone().close_store_when_idle(self.reaping.idle_time));
        host.arbiter.spawn(reaping.map(drop));
        let supervisor = Supervisor::new(executor.clone(), self.reaping);
        let supervisor = Supervisor::start_in_arbiter(&host.arbiter, |_| supervisor);
        let sessions = Registry::new(
            self.named_sessions,
            self.session_idle_time,
            host.arbiter.clone(),
            executor.pool.clone(),
        );
        let instance = Arc::new(Instance {
            executor,
            supervisor,
            sessions,
            host,
            inherited,
            mailboxes: Default::default(),
            subscriptions: Default::default(),
            reaper,
            closed: OnceCell::new(),
        });
        Ok(Fileward(Origin {
            instance,
            identity: Identity::Bare(Caller::anonymous().into()),
            scope: None,
            settings: Arc::default(),
        }))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("roots", &self.options.roots).finish_non_exhaustive()
    }
}
