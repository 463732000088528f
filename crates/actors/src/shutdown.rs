//! Ending an instance.

use std::sync::atomic::Ordering::Relaxed;

use crate::handle::Fileward;

impl Fileward {
    /// From now on, a call on any handle that would wait for another process is `busy` at once.
    /// Changes that are under way are finished. Call it before [`shutdown`](Self::shutdown) to end
    /// soon and leave no half change.
    pub fn stop_waiting(&self) {
        self.0.instance.executor.has_stopped_waiting.store(true, Relaxed);
    }

    /// Refuses new calls on all handles at once. The future waits until the accepted calls are
    /// answered, then closes the store and ends the threads.
    ///
    /// Without it, accepted calls still finish after the last handle is dropped, unless the
    /// process or the host's `System` ends first.
    pub fn shutdown(&self) -> impl Future<Output = ()> + Send + use<> {
        let instance = self.0.instance.clone();
        instance.mailboxes.empty();
        instance.executor.admission.close();
        async move {
            instance.executor.admission.drained().await;
            let sessions = instance.sessions.clone();
            let closed = instance.executor.blocking(move |engine| {
                engine.close();
                sessions.close_all();
                Ok(())
            });
            let _ = closed.await;
            instance.stop();
        }
    }
}
