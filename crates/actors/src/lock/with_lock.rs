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

/// What the closure of [`Fileward::with_lock`] is given.
#[derive(Clone)]
pub struct Turn {
    inside: Inside,
    notices: Arc<Mutex<Vec<String>>>,
}

impl Turn {
    /// The holder's handle. Its calls are inside the lock also when they come from another task.
    pub fn ward(&self) -> &Fileward {
        &self.inside.ward
    }

    /// The value of [`TURN_VARIABLE`](crate::TURN_VARIABLE) for a child process.
    pub fn token(&self) -> &str {
        self.inside.token()
    }

    /// What the holder should know, such as of a recovery before the lock. A `Turn` that is kept
    /// past the end also says if the change could not be recorded.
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
    /// Runs `f` in the [`scope`](crate::Lock::scope) of a [`lock`](Self::lock) on all `paths`.
    /// An error or a panic releases the lock, and takes nothing back.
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
                // The closure's error speaks of its last step at most.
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
