//! The options of an instance.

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

    /// Starts the options for `root`, which decides where the store is, and is the base of paths in results.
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
    /// Adds a folder that paths may lead into.
    pub fn root(mut self, root: impl AsRef<Path>) -> Self {
        self.options.roots.push(root.as_ref().into());
        self
    }

    /// Where relative paths start. The default is the first root.
    pub fn working_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.options.working_dir = Some(folder.as_ref().into());
        self
    }

    /// Makes results and errors name each file as a call can pass it: from the working folder, or
    /// absolute while relative paths are refused. By default their paths start at the first root.
    pub fn usable_paths(mut self, usable: bool) -> Self {
        self.options.shows_usable_paths = usable;
        self
    }

    /// Refuses relative paths while the first root's repository has linked worktrees, for an agent
    /// that may move to another worktree unnoticed. Off by default.
    pub fn guard_worktrees(mut self, guard: bool) -> Self {
        self.options.guards_worktrees = guard;
        self
    }

    /// What happens to a change whose file differs from what the caller read.
    pub fn on_stale(mut self, on_stale: OnStale) -> Self {
        self.options.on_stale = on_stale;
        self
    }

    /// What happens to a change of a file that has a hard link outside the roots.
    pub fn hard_links(mut self, policy: HardLinks) -> Self {
        self.options.hard_links = policy;
        self
    }

    /// With `false` there is no `not_read` and no `partial_read`, for runtimes that keep no stamps.
    pub fn read_check(mut self, check: bool) -> Self {
        self.options.skips_read_check = !check;
        self
    }

    /// With `true` an edit or a hunk needs no read, as its old text has to match. A write and a
    /// removal still need one. This suits agents that also look at files with `grep` or `cat`.
    pub fn unread_edits(mut self, allow: bool) -> Self {
        self.options.allows_unread_edits = allow;
        self
    }

    /// With `false` a change is answered before it is on stable storage. It survives the
    /// process then, but maybe not a power cut.
    pub fn sync(mut self, sync: bool) -> Self {
        self.options.skips_sync = !sync;
        self
    }

    /// What the store keeps. Without the `sqlite` feature, nothing is.
    pub fn store(mut self, store: Store) -> Self {
        self.options.store = store;
        self
    }

    /// Whether named sessions outlive the process.
    pub fn named_sessions(mut self, storage: NamedSessions) -> Self {
        self.named_sessions = storage;
        self
    }

    /// How long a named session stays open without calls. By default, one whose stamps are in the
    /// store closes after 5 minutes, and one that would lose them stays open.
    pub fn session_idle_time(mut self, time: Duration) -> Self {
        self.session_idle_time = Some(time);
        self
    }

    /// Replaces the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.options.limits = limits;
        self
    }

    /// How long a file's actor lives on without calls, and the store stays open. The default is
    /// 5 seconds.
    pub fn idle_time(mut self, time: Duration) -> Self {
        self.reaping.idle_time = time;
        self
    }

    /// How many file actors may be idle at once. The default is 256.
    pub fn max_idle_actors(mut self, count: usize) -> Self {
        self.reaping.max_idle = count;
        self
    }

    /// The most threads for blocking I/O that this instance uses at once. The default is 16.
    ///
    /// All instances of a process share one pool. A count above 16 makes that pool larger.
    pub fn io_threads(mut self, count: usize) -> Self {
        self.io_threads = count.max(1);
        self
    }

    /// Whether the actors run on fileward's thread, which all instances share. On by default.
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
    /// It runs under the file's lock, so its work is part of the caller's change and makes
    /// nobody stale. It gets the absolute path and the text with LF line ends; the file keeps its
    /// encoding and line endings. If it fails, the change is `rejected`. For work that is async or
    /// slow, use [`Fileward::with_hook`].
    pub fn transform(
        mut self,
        transform: impl Fn(&Path, &str) -> Result<String, String> + Send + Sync + 'static,
    ) -> Self {
        self.options.transform = Some(Arc::new(transform));
        self
    }

    /// Makes all calls come from inside a parent process's lock, for as long as that lasts.
    /// `token` is the value of [`TURN_VARIABLE`](crate::TURN_VARIABLE).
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

    /// Starts the actors.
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
