//! The handle's methods that tell whose work is in the tree, and commit one session's part of it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fileward_core::api::{
    BlameResult, CommitRequest, CommitResult, Detail, DiffRequest, DiffResult, Error, Overview,
    Result,
};
use fileward_core::ops::authorship;
use tokio::time::Instant;

use super::Fileward;
use crate::dispatch::Accepted;
use crate::pending::Pending;
use crate::queries::after_earlier;
use crate::stop::unless_stopped;

/// How often a git commit checks whether the one that it waits for has ended.
const PAUSE: Duration = Duration::from_millis(5);

/// Each of these waits for the session's earlier calls, and needs the history.
impl Fileward {
    /// Returns this session's uncommitted work, and nobody else's, as a patch against HEAD. Outside
    /// git, it returns the session's net change.
    ///
    /// The call fails with `conflict` if the work builds on lines that someone else has not
    /// committed.
    pub fn diff(&self, request: DiffRequest) -> Pending<DiffResult> {
        self.0.query("diff", false, async |call| {
            after_earlier(&call).await?;
            let (caller, terms) = (call.caller.clone(), call.settings.terms.clone());
            call.instance
                .executor
                .blocking(move |engine| authorship::diff(engine, (&caller, &terms), &request))
                .await
        })
    }

    /// Commits what [`diff`](Self::diff) shows, by running `git commit` with the repository's hooks
    /// and settings. All other changes stay as they are, staged or not.
    ///
    /// The call fails with `rejected` if git or a git hook refuses. It fails with `invalid_request`
    /// if there is nothing to commit or a merge is in progress. The session's later calls wait for
    /// it.
    pub fn commit(&self, request: CommitRequest) -> Pending<CommitResult> {
        self.0.query("commit", true, |call| commit(call, request.into()))
    }

    /// Tells who wrote each line of a text file.
    pub fn blame(&self, path: impl AsRef<Path>) -> Pending<BlameResult> {
        let path = path.as_ref().to_owned();
        self.0.query("blame", false, async |call| {
            after_earlier(&call).await?;
            let terms = call.settings.terms.clone();
            call.instance
                .executor
                .blocking(move |engine| authorship::blame(engine, &terms, &path))
                .await
        })
    }

    /// Tells who has uncommitted work, and in which files.
    pub fn overview(&self) -> Pending<Overview> {
        self.0.query("overview", false, async |call| {
            after_earlier(&call).await?;
            let terms = call.settings.terms.clone();
            call.instance
                .executor
                .blocking(move |engine| authorship::overview(engine, &terms))
                .await
        })
    }
}

async fn commit(call: Arc<Accepted>, request: Arc<CommitRequest>) -> Result<CommitResult> {
    after_earlier(&call).await?;
    let (executor, deadline) = (&call.instance.executor, call.instance.executor.deadline());
    loop {
        let (caller, terms, request) =
            (call.caller.clone(), call.settings.terms.clone(), request.clone());
        if let Some(made) = executor
            .blocking(move |engine| authorship::commit(engine, (&caller, &terms), &request))
            .await?
        {
            return Ok(made);
        }
        if Instant::now() >= deadline || executor.has_stopped_waiting.load(Relaxed) {
            return Err(Error::Busy(Detail::new(
                "Another commit or git command has kept the index locked. Nothing was committed. Try again, \
                 or remove index.lock from the git folder if no git is running.",
            )));
        }
        unless_stopped(call.stop.clone(), tokio::time::sleep(PAUSE)).await?;
    }
}
