//! A change that waits for approval.

use std::fmt;
use std::sync::Arc;

use fileward_core::api::{ChangeRequest, FilesResult, ProposedFile};
use fileward_core::ops::Proposed;

use crate::handle::Fileward;
use crate::pending::Pending;

/// A change that has been worked out but not made yet. A proposal holds no lock and no place in a
/// queue, so it can wait as long as a person needs to decide. Drop it to decline the change.
#[derive(Clone)]
#[must_use = "nothing changes until it is committed"]
pub struct Proposal {
    pub(crate) ward: Fileward,
    pub(crate) change: Proposed,
    /// Whether it came from an `edit` or `write` tool call, whose reply is about one file.
    pub(crate) is_of_one_file: bool,
}

impl Fileward {
    /// Works out a change without making it, so that someone can approve it first. The same checks
    /// and hooks run as for a dry run.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> fileward::Result<()> {
    /// # let root = tempfile::tempdir()?;
    /// let ann = fileward::Fileward::open(root.path())?.session("ann")?;
    /// let proposal = ann.propose(fileward::WriteRequest::new("notes.txt", "hi\n")).await?;
    /// assert!(proposal.diff().contains("+hi"));
    /// proposal.commit().await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn propose(&self, request: impl Into<ChangeRequest>) -> Pending<Proposal> {
        let ward = Self(self.0.for_result());
        self.change("propose", request.into(), |change| Proposal {
            ward,
            change,
            is_of_one_file: false,
        })
    }
}

impl Proposal {
    /// Returns the files that would change, each with its old and its new text.
    pub fn files(&self) -> &[ProposedFile] {
        self.change.files()
    }

    /// Returns the change as a unified diff.
    pub fn diff(&self) -> String {
        self.change.preview.files.iter().map(|file| &*file.diff).collect()
    }

    /// Returns messages for the author and the reviewer, such as that the change was merged.
    pub fn notices(&self) -> &[String] {
        &self.change.preview.notices
    }

    /// Lets the cancellation tokens and the timeout of `other` stop this proposal's commit too.
    pub(crate) fn stopped_like(mut self, other: &Fileward) -> Self {
        let (own, other) = (Arc::make_mut(&mut self.ward.0.settings), &other.0.settings);
        own.cancellations.extend(other.cancellations.iter().cloned());
        own.timeout = other.timeout.or(own.timeout);
        self
    }

    /// Makes exactly this change, as a call of the handle that proposed it. If any of its files has
    /// changed since, the call fails with `stale` and changes nothing. Commit a clone if you want
    /// to be able to try again after `busy`.
    pub fn commit(self) -> Pending<FilesResult> {
        self.ward.0.call("commit_proposal", Ok(self.change.commit()))
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proposal").field("files", &self.files()).finish_non_exhaustive()
    }
}
