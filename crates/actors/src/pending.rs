//! The channel that carries a call's answer: `Pending` receives it, and `Responder` sends it.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use fileward_core::api::{Detail, Effect, Error, Result};
use tokio::sync::oneshot;

/// The future result of a call that has already been queued.
///
/// Awaiting only fetches the result, so calls run in the order that you made them, whichever you
/// await first. Dropping this does not cancel the call. To do that, use
/// [`with_cancellation`](crate::Fileward::with_cancellation).
#[must_use = "the call runs anyway, but only its answer says whether it was refused"]
pub struct Pending<T>(oneshot::Receiver<Result<T>>);

impl<T> Pending<T> {
    pub(crate) fn ready(result: Result<T>) -> Self {
        let (responder, pending) = Self::channel();
        responder.send(result);
        pending
    }

    pub(crate) fn channel() -> (Responder<T>, Self) {
        let (sender, receiver) = oneshot::channel();
        (Responder(sender), Self(receiver))
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|answer| answer.unwrap_or_else(|_| Err(stopped())))
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

/// The error for a call whose runtime went away under it.
pub(crate) fn stopped() -> Error {
    Error::Io(Detail::new(
        "The runtime that this call ran on has stopped, so its outcome is unknown. Read the file to see.",
    ))
    .with_effect(Effect::Unknown)
}

/// The other end of a [`Pending`].
pub(crate) struct Responder<T>(oneshot::Sender<Result<T>>);

impl<T> Responder<T> {
    pub fn send(self, result: Result<T>) {
        let _ = self.0.send(result);
    }
}
