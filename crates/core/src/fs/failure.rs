//! Why a step stopped without having changed anything.

use crate::api::Error;

#[derive(Debug)]
pub(crate) enum Failure {
    /// It may work a little later.
    Retry(Reason),
    Fatal(Error),
}

/// Why a call has to wait or start again. If its wait runs out, the `busy` error gives this reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    /// It has not reached the front of its queue.
    #[error("earlier calls or a lock in this process had not finished")]
    Queued,
    /// Other processes are ahead of it.
    #[error("other processes had been waiting for longer")]
    NotNext,
    /// A commit is under way, or the file has a `flock`.
    #[error("another process was changing it, or had a `flock` on it")]
    InUse,
    /// A live lock's marker is beside the file.
    #[error("another process held a lock on it")]
    Locked,
    /// A program has the file open for writing. After a commit, its writes would go to the old
    /// file.
    #[error("a program had it open for writing")]
    OpenForWriting,
    /// The file or its folder is not what it was when it was opened.
    #[error("another program kept changing it or its folder")]
    Changed,
    /// A dead process's change is being taken back, or just was.
    #[error("an interrupted change to it was being taken back")]
    Recovery,
}

impl Reason {
    /// Whether another process has to act first, so that trying again at once is no use.
    pub fn is_contention(self) -> bool {
        matches!(self, Self::NotNext | Self::InUse | Self::Locked | Self::OpenForWriting)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self::Retry(reason)
    }
}
