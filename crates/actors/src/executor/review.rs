//! Runs an embedder's hooks on a change, between its staging and its commit.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use fileward_core::api::{Detail, Error, ProposedFile, Result};
use fileward_core::follow_verdict;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::Notify;

use super::{Executor, Routing};
use crate::stop::unless_stopped;

/// Runs the hooks of `call`, and returns the files as they leave them. Run this on the actors'
/// thread.
pub(super) fn review(
    executor: &Arc<Executor>,
    call: &Routing,
    mut files: Vec<ProposedFile>,
) -> impl Future<Output = Result<Vec<ProposedFile>>> + use<> {
    let (settings, limits) = (call.settings.clone(), executor.engine.limits());
    let (max_len, time) = (limits.file_bytes, limits.hook_time);
    let hooks = async move {
        for file in &mut files {
            for hook in &settings.hooks {
                let verdict = hook(file.clone()).await;
                follow_verdict(file, verdict, max_len)?;
            }
        }
        Ok(files)
    };
    let hooks = unless_stopped(call.stop.clone(), on_pool(executor.clone(), Box::pin(hooks)));
    let hooks = tokio::time::timeout(time, hooks);
    async move {
        hooks.await.unwrap_or_else(|_| {
            let message =
                format!("The hooks had not answered within {time:?}. Nothing was changed.");
            Err(Error::TimedOut(Detail::new(message)))
        })?
    }
}

/// Polls `future` on the I/O pool. On the actors' thread, a hook that computes or blocks would hold
/// up every root, and the caller's runtime may end before the call does.
async fn on_pool<T: Send + 'static>(
    executor: Arc<Executor>,
    mut future: BoxFuture<'static, Result<T>>,
) -> Result<T> {
    struct Signal(Notify);
    impl std::task::Wake for Signal {
        fn wake(self: Arc<Self>) {
            self.0.notify_one();
        }
    }
    let signal = Arc::new(Signal(Notify::new()));
    loop {
        let (runtime, waker) = (Handle::current(), Waker::from(signal.clone()));
        let poll = move || {
            let _entered = runtime.enter();
            Ok((future.as_mut().poll(&mut Context::from_waker(&waker)), future))
        };
        match executor.pool.run(poll).await? {
            (Poll::Ready(outcome), _) => return outcome,
            (Poll::Pending, unfinished) => future = unfinished,
        }
        signal.0.notified().await;
    }
}
