//! Takes the steps that consist of several calls.

use std::collections::VecDeque;
use std::time::Duration;

use super::Driver;
use crate::call::{Blockade, FILES, Fork, Request, Who, Work};
use crate::client::Brake;
use crate::judge::{Stop, Verdict};

/// Lets calls get to where they wait. They must stop just as well if they have not.
const HEAD_START: Duration = Duration::from_millis(1);

impl Driver {
    pub(super) async fn fork(&mut self, fork: Fork) -> Verdict {
        let Fork { parent, child, earlier, stopping, later, probes } = fork;
        self.close_session(child).await?;
        if matches!(parent, Who::Connection(_)) || self.heirs.contains(&parent) {
            self.heirs.insert(child);
        }
        let has_calls_around = !earlier.is_empty() && !later.is_empty();
        earlier.into_iter().for_each(|it| self.start(parent, Work::Call(it), None, false));
        let index = self.wave.len();
        self.start(parent, Work::Fork(child), stopping, false);
        later.into_iter().for_each(|it| self.start(parent, Work::Call(it), None, false));
        // The later calls join their queues late, so another session's could overtake them.
        self.await_all().await;
        if has_calls_around && self.wave[index].error_code().is_none() {
            self.judge.note("fork: between calls in flight");
        }
        probes.into_iter().for_each(|it| self.start(child, Work::Call(it), None, false));
        self.settle().await
    }

    /// The lock changes nothing and its holder has no stamps, so the model need not know of it.
    pub(super) async fn blockade(&mut self, Blockade { holder, who, calls }: Blockade) -> Verdict {
        self.settle().await?;
        let lock = self.clients[&holder].ward.lock(FILES).await;
        let lock = lock.map_err(|error| Stop::Mismatch(format!("no lock: {error}")))?;
        let starts_with_undo = matches!(calls[0].0, Request::Undo { .. });
        for (request, stopping) in calls {
            self.start(who, Work::Call(request), stopping, false);
        }
        tokio::time::sleep(HEAD_START).await;
        self.cancel();

        // These cannot run, so they have to stop without waiting for the end of the lock.
        let mut stopped = 0;
        for index in usize::from(starts_with_undo)..self.wave.len() {
            let Some(code) = self.wave[index].brake.as_ref().map(Brake::code) else { continue };
            self.wave[index].must_stop = Some(code);
            self.await_call(|all| take(all, |it| it == index)).await;
            stopped += 1;
        }
        lock.release().await.map_err(|error| Stop::Mismatch(format!("no release: {error}")))?;
        self.await_all().await;

        // An undo with nothing to take back does not wait, and one that is cancelled may not.
        let has_waited = matches!(self.wave[0].error_code(), None | Some("conflict"));
        let event = if starts_with_undo && has_waited {
            "stopped: behind a default undo"
        } else if self.setup.is_second(holder) != self.setup.is_second(who) {
            "stopped: behind another instance"
        } else {
            "stopped: behind a lock"
        };
        (0..stopped).for_each(|_| self.judge.note(event));
        self.settle().await
    }
}

/// Takes out the first call whose index into the wave `is_meant`.
pub(super) fn take<T>(
    calls: &mut VecDeque<(usize, T)>,
    is_meant: impl Fn(usize) -> bool,
) -> Option<(usize, T)> {
    calls.remove(calls.iter().position(|call| is_meant(call.0))?)
}
