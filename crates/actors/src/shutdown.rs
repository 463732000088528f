//! Ending an instance.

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
    /// From now on, a call on any handle that would wait for another process is `busy` at once.
    /// Changes that are under way are finished. Call it before [`shutdown`](Self::shutdown) to end
    /// soon and leave no half change.
    pub fn stop_waiting(&self) {
        self.0.instance.executor.has_stopped_waiting.store(true, Relaxed);
    }

    /// Refuses new calls on all handles at once. The future waits until the accepted calls are
    /// answered, then closes the store. After the process's last instance, no thread is left.
    ///
    /// Without it, accepted calls still finish after the last handle is dropped, unless the
    /// process ends first. It logs an error where [`shutdown_within`](Self::shutdown_within)
    /// returns one.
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
    /// The channel gets an error if `limit` passes, and else just closes.
    fn close_in_background(self: Arc<Self>, limit: Duration) -> Result<oneshot::Receiver<Error>> {
        let (report, late) = oneshot::channel();
        let Some(runtime) = self.host.runtime.lock().clone() else { return Ok(late) };
        // The caller may have no timer, and the host's arbiter may be what is stuck.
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

    /// What gives up the store and the sessions' names. It may block, so it is for the pool.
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
            // A caller may reopen the names at once, but a shared thread must not wait for a disk.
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
