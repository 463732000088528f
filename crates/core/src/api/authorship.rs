//! The requests and results of `diff`, `commit`, `blame` and `overview`, which tell each session's
//! uncommitted work from everyone else's.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::FileResult;

/// Asks for a session's uncommitted work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct DiffRequest {
    /// Limits the diff to these files and folders. Anything that changed there while one of the
    /// session's shell commands ran then counts as the session's work too.
    pub paths: Vec<PathBuf>,
}

impl DiffRequest {
    /// All of the session's work.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a file or folder to [`paths`](Self::paths).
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
    /// Limits the commit to these files and folders, as [`DiffRequest::paths`] does for a diff.
    pub paths: Vec<PathBuf>,
}

impl CommitRequest {
    /// Commits all of the session's work with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), paths: Vec::new() }
    }

    /// Adds a file or folder to [`paths`](Self::paths).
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
    /// The id of the git commit.
    pub commit: String,
    /// The files in the commit, each with its patch.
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
    /// Every line of the file, in order.
    pub lines: Vec<BlamedLine>,
}

/// One line, and the change that wrote it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlamedLine {
    /// The line number, counted from 1.
    pub line: u64,
    /// The session that wrote the line, or `None` if the history does not name one.
    pub by: Option<String>,
    /// The id of the change that wrote the line.
    pub change: Option<u64>,
    /// When that change was made, in RFC 3339 form.
    pub time: Option<String>,
    /// The line, without its ending.
    pub text: String,
}

/// Who has uncommitted work, and where.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Overview {
    /// The sessions that have uncommitted work, most recently active first.
    pub sessions: Vec<SessionWork>,
    /// The files with uncommitted changes that no session is known to have made, sorted by path.
    pub unattributed: Vec<String>,
}

/// One session's uncommitted work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SessionWork {
    /// The session's name.
    pub session: String,
    /// When the session made its latest uncommitted change, in RFC 3339 form.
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
    /// How many lines the session has added.
    pub added: usize,
    /// How many lines the session has removed.
    pub removed: usize,
}
