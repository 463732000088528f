//! The methods that give a handle with other settings.

use std::sync::Arc;
use std::time::Duration;

use fileward_core::api::{Policy, ProposedFile, Result, Verdict};
use fileward_core::checked_note;
use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

use crate::dispatch::Origin;
use crate::handle::Fileward;
use crate::settings::Settings;

/// Each of these gives a new handle and leaves this one as it is. The sessions, forks, locks and
/// addresses that come from the new handle keep its settings.
impl Fileward {
    fn with_settings(&self, change: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings::clone(&self.0.settings);
        change(&mut settings);
        Self(Origin { settings: settings.into(), ..self.0.clone() })
    }

    /// This handle, for one call that `token` or `timeout` stops.
    pub(crate) fn for_one_call(
        &self,
        token: Option<CancellationToken>,
        timeout: Option<Duration>,
    ) -> Self {
        self.with_settings(|settings| {
            settings.lasting.get_or_insert_with(|| self.0.settings.clone());
            settings.cancellations.extend(token);
            settings.timeout = timeout.or(settings.timeout);
        })
    }

    /// A handle that may read and change only what `policy` allows, besides the policies that this
    /// one has. Its history and its events leave out the files that it may not read.
    ///
    /// # Errors
    ///
    /// `invalid_request` for a glob that is malformed or can match nothing.
    pub fn with_policy(&self, policy: &Policy) -> Result<Self> {
        let terms = self.0.settings.terms.with_policy(self.0.engine(), policy)?;
        Ok(self.with_settings(|settings| settings.terms = terms))
    }

    /// A handle whose changes go to `hook` before they are committed, one file at a time and after
    /// the hooks that this one has. Dry runs and proposals do too, so that they show what would land.
    ///
    /// The file's queue waits for the hook, so the hook must not wait for fileward: it reads any
    /// other file directly. No lock is held. If another process changes the file meanwhile, the
    /// change is worked out anew and the hook runs again.
    ///
    /// It runs on fileward's I/O threads, so it may compute, and it may use tokio's timers, files
    /// and processes. A task that it spawns must not block. Its future is dropped when the call is
    /// stopped or [its time](crate::Limits::hook_time) is up.
    #[must_use]
    pub fn with_hook<F>(&self, hook: impl Fn(ProposedFile) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Verdict> + Send + 'static,
    {
        self.with_settings(|settings| {
            settings.hooks.push(Arc::new(move |file| hook(file).boxed()));
            Arc::make_mut(&mut settings.terms).has_hooks = true;
        })
    }

    /// A handle that gives this note to each change that has none of its own.
    ///
    /// # Errors
    ///
    /// `invalid_request` for a note of more than 500 bytes.
    pub fn with_note(&self, note: &str) -> Result<Self> {
        let note = checked_note(Some(note))?;
        Ok(self.with_settings(|settings| Arc::make_mut(&mut settings.terms).note = note))
    }

    /// A handle whose [tool replies](crate::tools) have at most this many bytes, for a client that
    /// cuts them sooner than [the instance's limit](crate::Limits::reply_bytes).
    #[must_use]
    pub fn with_reply_limit(&self, bytes: usize) -> Self {
        self.with_settings(|settings| settings.reply_bytes = Some(bytes))
    }

    /// A handle whose calls stop when `token` is cancelled.
    ///
    /// Await the call to learn its outcome. If that is `cancelled`, it has changed nothing and
    /// never will. A call whose commit had begun ends as if it had not been cancelled. Inside
    /// [`with_lock`](Self::with_lock) that holds for each call, and earlier ones stay made.
    #[must_use]
    pub fn with_cancellation(&self, token: &CancellationToken) -> Self {
        self.with_settings(|settings| settings.cancellations.push(token.clone()))
    }

    /// A handle on which each call has this long to begin its commit, from when it is made. After
    /// that it is `timed_out`, with the same certainty as [a cancelled one](Self::with_cancellation).
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        self.with_settings(|settings| settings.timeout = Some(timeout))
    }
}
