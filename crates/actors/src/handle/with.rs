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

    /// Returns a handle for a single call, which `token` or `timeout` can stop.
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

    /// This handle, for a change whose result becomes a tool's reply.
    pub(crate) fn for_reply(&self) -> Self {
        self.with_settings(|settings| Arc::make_mut(&mut settings.terms).cuts_diffs = true)
    }

    /// Returns a handle that may read and change only what `policy` allows. The policies of this
    /// handle apply too. The new handle's history and events leave out the files that it may not
    /// read.
    ///
    /// # Errors
    ///
    /// `invalid_request` for a glob that is malformed or can match nothing.
    pub fn with_policy(&self, policy: &Policy) -> Result<Self> {
        let terms = self.0.settings.terms.with_policy(self.0.engine(), policy)?;
        Ok(self.with_settings(|settings| settings.terms = terms))
    }

    /// Returns a handle that shows each change to `hook` before committing it, one file at a time.
    /// Hooks that were added earlier run first. Hooks also run for dry runs and proposals, so that
    /// those show what would really be written.
    ///
    /// The file's queue waits for the hook, so the hook must not wait for a fileward call. If it
    /// needs another file, it should read that file directly. No lock is held while the hook runs.
    /// If another process changes the file meanwhile, the change is worked out again and the hook
    /// runs again.
    ///
    /// The hook runs on fileward's I/O threads, so it may do heavy work, and it may use tokio's
    /// timers, files and processes. A task that it spawns must not block. The hook's future is
    /// dropped when the call is stopped or [its time](crate::Limits::hook_time) is up.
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

    /// Returns a handle that attaches `note` to each change that has no note of its own.
    ///
    /// # Errors
    ///
    /// `invalid_request` for a note of more than 500 bytes.
    pub fn with_note(&self, note: &str) -> Result<Self> {
        let note = checked_note(Some(note))?;
        Ok(self.with_settings(|settings| Arc::make_mut(&mut settings.terms).note = note))
    }

    /// Returns a handle whose [tool replies](crate::tools) have at most this many bytes. Use it for
    /// a client that cuts replies shorter than [the instance's limit](crate::Limits::reply_bytes).
    #[must_use]
    pub fn with_reply_limit(&self, bytes: usize) -> Self {
        self.with_settings(|settings| settings.reply_bytes = Some(bytes))
    }

    /// Returns a handle whose calls stop when `token` is cancelled.
    ///
    /// Await the call to learn its outcome. If it fails with `cancelled`, it has changed nothing
    /// and never will. A call whose commit has already begun finishes normally. Inside
    /// [`with_lock`](Self::with_lock), each call is cancelled separately, and the changes of
    /// earlier calls remain.
    #[must_use]
    pub fn with_cancellation(&self, token: &CancellationToken) -> Self {
        self.with_settings(|settings| settings.cancellations.push(token.clone()))
    }

    /// Returns a handle on which each call must begin its commit within `timeout` of being made.
    /// Otherwise the call fails with `timed_out`. Like [a cancelled call](Self::with_cancellation),
    /// it has then changed nothing and never will.
    #[must_use]
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        self.with_settings(|settings| settings.timeout = Some(timeout))
    }
}
