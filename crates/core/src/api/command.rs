//! The request and the result of recording a shell command.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Action;

/// Announces a command that is about to run. fileward reads its words, and never runs it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandRequest {
    /// The command, as a shell would take it.
    pub line: String,
    /// The folder that it starts in. The default is where relative paths start.
    pub folder: Option<PathBuf>,
    /// Tells it from the session's other commands. The default is a new one.
    pub id: Option<String>,
    /// How long its end is waited for: 15 minutes. With `None`, as long as this instance lives.
    pub lifetime: Option<Duration>,
    /// Refuse it as `rejected` if it has a git command that would destroy or commit the
    /// uncommitted work of another live session.
    pub guarded: bool,
}

impl CommandRequest {
    /// A command line for a shell.
    pub fn new(line: impl Into<String>) -> Self {
        let lifetime = Some(Duration::from_secs(15 * 60));
        Self { line: line.into(), folder: None, id: None, lifetime, guarded: false }
    }

    /// A program and its arguments.
    pub fn from_words(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let quoted = |word: &OsStr| format!("'{}'", word.to_string_lossy().replace('\'', r"'\''"));
        Self::new(words.into_iter().map(|it| quoted(it.as_ref())).collect::<Vec<_>>().join(" "))
    }

    /// Sets [`folder`](Self::folder).
    #[must_use]
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        Self { folder: Some(folder.as_ref().into()), ..self }
    }

    /// Sets [`id`](Self::id).
    #[must_use]
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Sets [`lifetime`](Self::lifetime).
    #[must_use]
    pub fn lifetime(self, lifetime: Option<Duration>) -> Self {
        Self { lifetime, ..self }
    }

    /// Sets [`guarded`](Self::guarded).
    #[must_use]
    pub fn guarded(self, guarded: bool) -> Self {
        Self { guarded, ..self }
    }
}

/// A command that may start now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BegunCommand {
    /// What its end is reported with.
    pub id: String,
    /// What will not be recorded, and why.
    pub notices: Vec<String>,
    /// The folders that it starts in or goes to, some of which may be in other repositories.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
}

/// What changed while a command ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandResult {
    /// The id of the session's change, if there is one.
    pub change: Option<u64>,
    /// The id of the change that has the files whose author is [unknown](Attribution::Unknown).
    pub unknown_change: Option<u64>,
    /// All recorded files, sorted by path.
    pub files: Vec<CommandFile>,
    /// The uncommitted work that it removed or replaced.
    pub hit: Vec<HitWork>,
    /// The same in words, and what could not be recorded.
    pub notices: Vec<String>,
    /// The files that it printed some of, as `cat` and `head` do.
    #[serde(skip)]
    pub viewed: Vec<PathBuf>,
    /// As in [`BegunCommand`].
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
}

/// A file that changed while a command ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandFile {
    /// Where it is, or was until then.
    pub path: String,
    /// What happened to it.
    pub action: Action,
    /// Where a moved file came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Whose work that is.
    pub attribution: Attribution,
}

/// Whose work a change during a command is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Attribution {
    /// The session's: the command names the file, or the session had read or changed it.
    Own,
    /// Nothing ties it to the session, so a commit takes it only if its path is given.
    Unclaimed,
    /// git brought it in or wiped it out.
    Git,
    /// Another session's command may as well have made it.
    Unknown,
}

/// One author's uncommitted work that a command removed or replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HitWork {
    /// The session, or `None` for work that no session is known to have done.
    pub by: Option<String>,
    /// The files that had it.
    pub paths: Vec<String>,
}
