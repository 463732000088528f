//! Cancellation and timeouts. The code that holds a waiting call checks the call's `Stop`, and
//! refuses the call if it has to stop. A batch checks for the last time just before it runs the
//! call, so a call is either stopped or run, never both.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use fileward_core::api::{Detail, Error, Result};
use futures_util::future::{Either, select, select_all};

use crate::settings::Settings;

/// What can end one call early.
#[derive(Clone)]
pub(crate) struct Stop {
    settings: Arc<Settings>,
    deadline: Option<Instant>,
}

impl Stop {
    /// `None` for a call that nothing can stop.
    pub fn of(settings: &Arc<Settings>) -> Option<Self> {
        let deadline = settings.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        (deadline.is_some() || !settings.cancellations.is_empty())
            .then(|| Self { settings: settings.clone(), deadline })
    }

    /// The call's answer, if it has to stop.
    pub fn error(&self) -> Option<Error> {
        if self.settings.cancellations.iter().any(|token| token.is_cancelled()) {
            return Some(Error::Cancelled(Detail::new(
                "The call was cancelled. Nothing was changed.",
            )));
        }
        let timeout =
            self.deadline.filter(|it| *it <= Instant::now()).and(self.settings.timeout)?;
        let message =
            format!("The call could not be made within {timeout:?}. Nothing was changed.");
        Some(Error::TimedOut(Detail::new(message)))
    }

    /// Waits until the call has to stop, and returns its error.
    pub async fn reached(self) -> Error {
        loop {
            if let Some(error) = self.error() {
                return error;
            }
            let tokens = self.settings.cancellations.iter();
            let mut causes: Vec<_> =
                tokens.map(|it| Box::pin(Either::Left(it.cancelled()))).collect();
            let left = self.deadline.map(|it| it.saturating_duration_since(Instant::now()));
            causes.extend(left.map(|left| Box::pin(Either::Right(tokio::time::sleep(left)))));
            select_all(causes).await;
        }
    }
}

/// Waits for `work`, unless the call has to stop first.
pub(crate) async fn unless_stopped<T>(
    stop: Option<Stop>,
    work: impl Future<Output = T>,
) -> Result<T> {
    let reached = stop.map_or(Either::Left(pending()), |stop| Either::Right(stop.reached()));
    match select(pin!(reached), pin!(work)).await {
        Either::Left((error, _)) => Err(error),
        Either::Right((outcome, _)) => Ok(outcome),
    }
}
