//! The handle's methods that tell whose work is in the tree, and commit one session's part of it.

use std::path::Path;
use std::sync::Arc;

use fileward_core::api::{
    BlameResult, CommitRequest, CommitResult, DiffRequest, DiffResult, Overview, Result,
};
use fileward_core::ops::authorship;

use super::Fileward;
use crate::dispatch::Accepted;
use crate::pending::Pending;
use crate::queries::{after_earlier, until_free};

/// Each of these waits for the session's earlier calls, and needs the history.
impl Fileward {
    /// Returns this session's uncommitted work, and nobody else's, as a patch against HEAD. Outside
    /// git, it returns the session's net change.
    ///
    /// The call fails with `conflict` if the work builds on lines that someone else has not
    /// committed.
    pub fn diff(&self, request: DiffRequest) -> Pending<DiffResult> {
        self.look_up("diff", move |engine, caller, terms| {
            authorship::diff(engine, (caller, terms), &request)
        })
    }

    /// Commits what [`diff`](Self::diff) shows, by running `git commit` with the repository's hooks
    /// and settings. All other changes stay as they are, staged or not.
    ///
    /// The call fails with `rejected` if git or a git hook refuses. It fails with `invalid_request`
    /// if there is nothing to commit or a merge is in progress. The session's later calls wait for
    /// it.
    pub fn commit(&self, request: CommitRequest) -> Pending<CommitResult> {
        self.0.query("commit", true, |call| commit(call, request))
    }

    /// Tells who wrote each line of a text file.
    pub fn blame(&self, path: impl AsRef<Path>) -> Pending<BlameResult> {
        let path = path.as_ref().to_owned();
        self.look_up("blame", move |engine, _, terms| authorship::blame(engine, terms, &path))
    }

    /// Tells who has uncommitted work, and in which files.
    pub fn overview(&self) -> Pending<Overview> {
        self.look_up("overview", move |engine, _, terms| authorship::overview(engine, terms))
    }
}

async fn commit(call: Arc<Accepted>, request: CommitRequest) -> Result<CommitResult> {
    after_earlier(&call).await?;
    let (caller, terms) = (call.caller.clone(), call.settings.terms.clone());
    let busy = "Another commit or git command has kept the index locked. Nothing was committed. Try \
                again, or remove index.lock from the git folder if no git is running.";
    until_free(&call, busy, move |engine| authorship::commit(engine, (&caller, &terms), &request))
        .await
}
