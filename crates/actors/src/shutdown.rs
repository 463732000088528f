//! Shuts an instance down: finishes its accepted calls, closes its store, and stops its actors.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fileward_core::api::{Detail, Effect, Error, Result};
use tokio::sync::oneshot;

use crate::handle::Fileward;
use crate::instance::Instance;
use crate::supervisor::Request;
use crate::threads::IS_SHARED;

impl Fileward {
    /// Stops waiting for other processes. From now on, a call on any handle that would have to wait
    /// for one fails with `busy` at once. Changes that are under way still finish. Call this before
    /// [`shutdown`](Self::shutdown) to exit quickly without leaving a change half done.
    pub fn stop_waiting(&self) {
        self.0.instance.executor.has_stopped_waiting.store(true, Relaxed);
    }

    /// Shuts the instance down. All handles refuse new calls at once. The future waits until the
    /// accepted calls are answered, and then closes the store. When the process's last instance has
    /// shut down, none of fileward's threads is left.
    ///
    /// If you only drop the last handle, accepted calls still finish, unless the process ends
    /// first. This method logs its errors; [`shutdown_within`](Self::shutdown_within) returns them.
    pub fn shutdown(&self) -> impl Future<Output = ()> + Send + use<> {
        let instance = self.refuse_new_calls();
        async move {
            if let Err(error) = instance.close_and_join().await {
                tracing::error!(%error, "the shutdown was not clean");
            }
        }
    }

    /// Like [`shutdown`](Self::shutdown), but waits for at most `limit`, counted from this call.
    ///
    /// Past the limit, a call that has not started is refused and never applies. A batch that is
    /// under way finishes, and a lock can still be released. Each call's own answer says which
    /// happened. The instance then closes in the background.
    ///
    /// # Errors
    ///
    /// `busy` if the limit has passed. `io` if the actors had stopped before, as they do when the
    /// host's arbiter ends under [`own_thread(false)`](crate::Builder::own_thread).
    pub fn shutdown_within(
        &self,
        limit: Duration,
    ) -> impl Future<Output = Result<()>> + Send + use<> {
        let instance = self.refuse_new_calls();
        let late = instance.clone().close_in_background(limit);
        async move {
            match late?.await {
                Ok(error) => Err(error),
                Err(_) => instance.close_and_join().await,
            }
        }
    }

    fn refuse_new_calls(&self) -> Arc<Instance> {
        let instance = self.0.instance.clone();
        instance.mailboxes.empty();
        instance.executor.admission.close();
        instance
    }
}

impl Instance {
    /// Starts closing. The returned channel gets an error if `limit` passes first. Otherwise its
    /// sender is dropped.
    fn close_in_background(self: Arc<Self>, limit: Duration) -> Result<oneshot::Receiver<Error>> {
        let (report, late) = oneshot::channel();
        let Some(runtime) = self.host.runtime.lock().clone() else { return Ok(late) };
        // Use fileward's own thread: the caller may have no timer, and its arbiter may be stuck.
        runtime.arbiter()?.spawn(async move {
            if tokio::time::timeout(limit, self.close()).await.is_err() {
                let calls = self.executor.admission.give_up();
                let _ = report.send(Error::Busy(Detail::new(format!(
                    "The shutdown did not end within {limit:?}, with {calls} calls pending. Those \
                     under way will finish, and the others will not be applied."
                ))));
                let _ = self.close().await;
            }
        });
        Ok(late)
    }

    async fn close_and_join(&self) -> Result<()> {
        let outcome = self.close().await;
        self.host.threads.join_if_ending().await;
        outcome
    }

    async fn close(&self) -> Result<()> {
        let close = async || {
            self.executor.admission.drained().await;
            self.subscriptions.finish().await;
            let release = self.release();
            let released = self.executor.pool.run(|| {
                release();
                Ok(())
            });
            let released = released.await;
            let has_survived = self.host.arbiter.alive() && self.supervisor.connected();
            self.stop();
            *self.host.runtime.lock() = None;
            if has_survived { released } else { Err(died()) }
        };
        self.closed.get_or_init(close).await.clone()
    }

    /// Returns a function that closes the store and releases the sessions' names. The function may
    /// block, so run it on the pool.
    fn release(&self) -> impl FnOnce() + Send + use<> {
        let (executor, sessions) = (self.executor.clone(), self.sessions.clone());
        move || {
            executor.engine.abandon_commands();
            executor.engine.close();
            sessions.close_all();
        }
    }

    fn stop(&self) {
        self.supervisor.do_send(Request::Stop);
        self.reaper.abort();
        self.executor.pool.close();
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(runtime) = self.host.runtime.get_mut().take() {
            // Release the names now, as the caller may reopen them at once. A shared thread must
            // not wait for a disk, so there the pool does it.
            if !IS_SHARED.get() {
                self.sessions.close_all();
            }
            self.executor.pool.spawn(self.release(), |()| drop(runtime));
            self.stop();
        }
    }
}

fn died() -> Error {
    Error::Io(Detail::new(
        "The actors had stopped before the shutdown, so accepted calls may have been lost. With \
         `own_thread(false)`, shut down before the host's arbiter ends.",
    ))
    .with_effect(Effect::Unknown)
}
