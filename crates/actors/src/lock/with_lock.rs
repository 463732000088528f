//! `with_lock`: acquires a lock, runs a closure inside it, and releases it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use fileward_core::api::{Effect, Result};
use fileward_core::batch::panicked;
use fileward_core::ops::AcquireLock;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::guard::{Inside, acquire};
use crate::handle::Fileward;
use crate::pending::{Pending, stopped};

/// The closure of [`Fileward::with_lock`] gets this as its access to the lock.
#[derive(Clone)]
pub struct Turn {
    inside: Inside,
    notices: Arc<Mutex<Vec<String>>>,
}

impl Turn {
    /// Returns a handle whose calls are made inside the lock, even from another task.
    pub fn ward(&self) -> &Fileward {
        &self.inside.ward
    }

    /// Returns the value of [`TURN_VARIABLE`](crate::TURN_VARIABLE) for a child process.
    pub fn token(&self) -> &str {
        self.inside.token()
    }

    /// Returns messages for the holder, such as that a crash was recovered from before locking. If
    /// you keep the `Turn` past the release, they also say if the change could not be recorded.
    pub fn notices(&self) -> Vec<String> {
        self.notices.lock().clone()
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Turn").field("ward", self.ward()).finish_non_exhaustive()
    }
}

impl Fileward {
    /// Takes a [`lock`](Self::lock) on all `paths`, runs `f` in its [`scope`](crate::Lock::scope),
    /// and releases it. If `f` fails or panics, the lock is released and the changes so far remain.
    ///
    /// `f` runs as a task of the caller's tokio runtime, so that it goes on to its end even if the
    /// returned future is dropped.
    pub fn with_lock<T, F>(
        &self,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
        f: impl FnOnce(Turn) -> F + Send + 'static,
    ) -> Pending<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.0.or_refuse(|| {
            let (call, lock) =
                acquire(&self.0, "with_lock", AcquireLock::prepare(self.0.engine(), paths)?)?;
            let runtime = Handle::try_current();
            Ok(call.run(async move {
                let lock = lock.await?;
                let notices = Arc::new(Mutex::new(lock.notices().to_vec()));
                let turn = Turn { inside: lock.inside.clone(), notices: notices.clone() };
                let task = lock.scope(async move { f(turn).await });
                let outcome = runtime.unwrap_or_else(|_| Handle::current()).spawn(task).await;
                let released = lock.release().await;
                let is_untouched =
                    released.as_ref().is_ok_and(|it| it.files.is_empty() && it.notices.is_empty());
                notices
                    .lock()
                    .extend(released.map_or_else(|error| vec![error.to_string()], |it| it.notices));
                let outcome = outcome.unwrap_or_else(|ended| {
                    Err(ended.try_into_panic().map_or_else(|_| stopped(), |it| panicked(&*it)))
                });
                // The closure's error may say that nothing changed, but earlier steps did.
                outcome.map_err(|mut error| {
                    if is_untouched {
                        return error;
                    }
                    error.detail_mut().message +=
                        "\nWhat was changed under the lock before that stays changed.";
                    error.with_effect(Effect::Unknown)
                })
            }))
        })
    }
}
