//! Spaces out the commits of a file that keeps changing, each of which writes a whole copy.

use std::time::{Duration, Instant};

use crate::fs::{Failure, Reason};

/// A small file that changes now and then should get its edit with no pause.
const FREE_FAILURES: u32 = 2;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Backoff {
    /// How many commits in a row have failed because another program changed the file.
    failures: u32,
    until: Option<Instant>,
}

impl Backoff {
    /// Runs a commit. If commits keep failing because the file has changed, this sets a pause that
    /// is a growing multiple of the time that the commit took.
    pub fn watch<T>(&mut self, commit: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
        let (start, outcome) = (Instant::now(), commit());
        self.failures = if matches!(outcome, Err(Failure::Retry(Reason::Changed))) {
            self.failures + 1
        } else {
            0
        };
        let doublings = self.failures.checked_sub(FREE_FAILURES + 1);
        self.until = doublings.map(|it| {
            Instant::now() + LONGEST_PAUSE.min(start.elapsed().saturating_mul(1 << it.min(20)))
        });
        outcome
    }

    pub fn is_pausing(&self) -> bool {
        self.until.is_some_and(|until| Instant::now() < until)
    }
}
