//! The requests and results about whose work is in the tree: `diff`, `commit`, `blame` and `overview`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::FileResult;

/// Asks for a session's uncommitted work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiffRequest {
    /// Only these files and folders. What the session's commands changed there counts as its work.
    pub paths: Vec<PathBuf>,
}

impl DiffRequest {
    /// All of the session's work.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one of [`paths`](Self::paths).
    #[must_use]
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.push(path.as_ref().into());
        self
    }
}

/// Commits a session's uncommitted work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommitRequest {
    /// The commit's message.
    pub message: String,
    /// As in a [`DiffRequest`].
    pub paths: Vec<PathBuf>,
}

impl CommitRequest {
    /// All of the session's work, with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), paths: Vec::new() }
    }

    /// Adds one of [`paths`](Self::paths).
    #[must_use]
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.push(path.as_ref().into());
        self
    }
}

/// A session's uncommitted work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DiffResult {
    /// The files, sorted by path, each with its patch against HEAD.
    pub files: Vec<FileResult>,
    /// What else the caller should know, such as which files were left out.
    pub notices: Vec<String>,
}

/// A commit that was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommitResult {
    /// git's id for it.
    pub commit: String,
    /// The session's work that it has.
    pub files: Vec<FileResult>,
    /// What else the caller should know, and what git's hooks printed.
    pub notices: Vec<String>,
}

/// Who wrote each line of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlameResult {
    /// The file.
    pub path: String,
    /// All of its lines.
    pub lines: Vec<BlamedLine>,
}

/// One line, and the change that wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlamedLine {
    /// Its number, from 1.
    pub line: u64,
    /// The session. `None` if no recorded change of a session wrote it.
    pub by: Option<String>,
    /// The change's id.
    pub change: Option<u64>,
    /// When that was made, in RFC 3339 form.
    pub time: Option<String>,
    /// The line, without its ending.
    pub text: String,
}

/// Who has uncommitted work, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    /// The sessions, the one that changed something last first.
    pub sessions: Vec<SessionWork>,
    /// The files with uncommitted changes that are no session's, sorted.
    pub unattributed: Vec<String>,
}

/// One session's uncommitted work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionWork {
    /// Its name.
    pub session: String,
    /// When it made the latest of these changes, in RFC 3339 form.
    pub time: String,
    /// The note of that change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The files, sorted.
    pub files: Vec<FileWork>,
}

/// One session's uncommitted work in one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileWork {
    /// The file.
    pub path: String,
    /// How many lines it adds.
    pub added: usize,
    /// How many lines it removes.
    pub removed: usize,
}
