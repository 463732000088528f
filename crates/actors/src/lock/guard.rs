//! `Lock`, the guard that a caller holds, and how it is acquired and released.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use fileward_core::api::{FilesResult, Result};
use fileward_core::ops::{AcquireLock, Prepared, ReleaseLock};
use tokio::sync::oneshot;

use crate::dispatch::{Accepted, Origin};
use crate::handle::Fileward;
use crate::pending::Pending;
use crate::scope::Scope;
use crate::session::Ticket;

/// The environment variable that lets a child process into a lock. Set it to [`Lock::token`]: the
/// `fileward` command reads it, and other programs pass it to
/// [`Builder::inside_turn`](crate::Builder::inside_turn).
pub const TURN_VARIABLE: &str = "FILEWARD_TURN";

/// Keeps other calls and other fileward processes off some files, until it is released or dropped.
///
/// The holder may read and write those files directly. A call made inside the lock, such as through
/// [`ward`](Self::ward), does not wait for the release. It fails with `invalid_request` if it names
/// any other file. On release, everything that has changed is recorded as one change by the
/// holder's session.
#[must_use = "the lock is released when this is dropped"]
pub struct Lock {
    pub(super) inside: Inside,
    notices: Vec<String>,
    closing: Closing,
    released: Pending<FilesResult>,
}

/// What lets a call into a lock: a handle for this process, and a token for its children.
#[derive(Clone)]
pub(super) struct Inside {
    pub ward: Fileward,
    scope: Arc<Scope>,
    /// Created on first use, because the release has to wait for child processes only if the token
    /// was given out.
    token: Arc<OnceLock<String>>,
}

/// When dropped, closes the scope and starts the release.
struct Closing(Arc<Scope>, Option<oneshot::Sender<Option<Ticket>>>);

impl Drop for Closing {
    fn drop(&mut self) {
        self.1.take().map(|release| release.send(self.0.close()));
    }
}

impl Inside {
    pub fn token(&self) -> &str {
        self.token.get_or_init(|| self.scope.token.to_text())
    }
}

impl Lock {
    /// Returns a handle whose calls are made inside the lock. Calls on other handles wait for the
    /// release, unless they are made in [`scope`](Self::scope).
    pub fn ward(&self) -> &Fileward {
        &self.inside.ward
    }

    /// Runs `future` so that its calls are inside the lock, whichever handle they are made on.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        self.inside.scope.clone().enter(future)
    }

    /// Returns the value of [`TURN_VARIABLE`] that lets a child process into the lock.
    pub fn token(&self) -> &str {
        self.inside.token()
    }

    /// Returns messages for the holder, such as that a crash was recovered from before locking.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }

    /// Waits for the calls made inside the lock, releases the files, and returns what has changed.
    /// Dropping the lock also releases it, but gives no result.
    pub fn release(self) -> Pending<FilesResult> {
        drop(self.closing);
        self.released
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").field("ward", self.ward()).finish_non_exhaustive()
    }
}

impl Fileward {
    /// Locks all `paths`, once the calls that are already queued for them have finished.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let root = tempfile::tempdir()?;
    /// let ward = fileward::Fileward::open(root.path())?;
    /// let lock = ward.lock(["count.txt"]).await?;
    /// std::fs::write(root.path().join("count.txt"), "1\n")?;
    /// assert_eq!(lock.release().await?.files[0].path, "count.txt");
    /// # Ok(())
    /// # }
    /// ```
    pub fn lock(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Pending<Lock> {
        self.0.or_refuse(|| {
            let (call, lock) =
                acquire(&self.0, "lock", AcquireLock::prepare(self.0.engine(), paths)?)?;
            Ok(call.run(lock))
        })
    }
}

/// Queues for the lock at once. The future has to run on the actors' thread.
pub(super) fn acquire(
    origin: &Origin,
    name: &'static str,
    prepared: Prepared<AcquireLock>,
) -> Result<(Arc<Accepted>, impl Future<Output = Result<Lock>> + Send + use<>)> {
    let call = origin.accept(name, 0, false)?;
    let ((responder, acquired), (queues, until_released)) =
        (Pending::channel(), oneshot::channel::<()>());
    let mut job = call.job(prepared, |held| responder.send(held));
    job.tag.keeps_queues = Some(until_released);
    call.submit(job);

    let (origin, outer) = (origin.for_result(), Scope::nearest(origin.scope.as_ref()));
    Ok((call.clone(), async move {
        let mut held = acquired.await?;
        let (scope, token) =
            (Scope::open(&call.instance, held.token.clone(), outer), Arc::<OnceLock<_>>::default());
        let ward = Fileward(Origin { scope: Some(scope.clone()), ..origin });
        let ((release, closed), (responder, released)) = (oneshot::channel(), Pending::channel());
        let inside = Inside { ward, scope: scope.clone(), token: token.clone() };
        let lock = Lock {
            inside,
            notices: std::mem::take(&mut held.notices),
            closing: Closing(scope, Some(release)),
            released,
        };
        actix::spawn(async move {
            if let Ok(Some(last)) = closed.await {
                last.after_earlier().await;
            }
            let (recorded, result) = Pending::channel();
            let release = ReleaseLock::prepare(held, token.get().is_some());
            let mut job = call.job(release, |result| recorded.send(result));
            // Changes made under the lock must be recorded even if the holder was cancelled.
            job.tag.stop = None;
            call.submit(job);
            let result = result.await;
            drop((queues, call));
            responder.send(result);
        });
        Ok(lock)
    }))
}
