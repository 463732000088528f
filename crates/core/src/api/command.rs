//! The requests and results for recording what a shell command changes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Action;

/// Announces a shell command that you are about to run, so that fileward can record what it
/// changes. fileward only parses the command line and never runs it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandRequest {
    /// The command, as a shell would take it.
    pub line: String,
    /// The command's working directory. The default is the folder where relative paths start.
    pub folder: Option<PathBuf>,
    /// An id that tells this command from the session's other commands. By default, fileward
    /// generates one.
    pub id: Option<String>,
    /// How long fileward waits to be told that the command has ended. The default is 15 minutes.
    /// With `None`, it waits for as long as this instance lives.
    pub lifetime: Option<Duration>,
    /// Whether to refuse the command as `rejected` if it runs git in a way that would destroy or
    /// commit the uncommitted work of another live session.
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

/// The result of announcing a command. The command may now be started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BegunCommand {
    /// The id to pass to `end_command` when the command has ended.
    pub id: String,
    /// What will not be recorded, and why.
    pub notices: Vec<String>,
    /// The folders that the command starts in or changes to. Some may be in other repositories.
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
}

/// What changed while a command ran.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandResult {
    /// The id of the change that was recorded for the session, if there is one.
    pub change: Option<u64>,
    /// The id of a separate change for the files whose author is [unknown](Attribution::Unknown).
    pub unknown_change: Option<u64>,
    /// All recorded files, sorted by path.
    pub files: Vec<CommandFile>,
    /// The uncommitted work that the command removed or replaced, by author.
    pub hit: Vec<HitWork>,
    /// Notices that describe the lost work, and say what could not be recorded.
    pub notices: Vec<String>,
    /// The files that the command prints in whole or in part, as `cat` and `head` do.
    #[serde(skip)]
    pub viewed: Vec<PathBuf>,
    /// The folders that the command started in or changed to, as in [`BegunCommand::folders`].
    #[serde(skip)]
    pub folders: Vec<PathBuf>,
}

/// A file that changed while a command ran.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandFile {
    /// The file's path. For a removed file, this is where it was.
    pub path: String,
    /// What happened to the file.
    pub action: Action,
    /// Where a moved file came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Who is taken to have changed the file.
    pub attribution: Attribution,
}

/// Who is taken to have changed a file while a command ran. This is inferred, because a person or
/// another command may write files at the same time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Attribution {
    /// The session, because the command names the file or the session had read or changed it.
    Own,
    /// Nothing ties the file to the session, so a commit includes it only if its path is given.
    Unclaimed,
    /// git added or removed the lines, as in a checkout or a merge.
    Git,
    /// Another session's command ran at the same time, and is just as likely to be the author.
    Unknown,
}

/// One author's uncommitted work that a command removed or replaced.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HitWork {
    /// The session, or `None` for work that no session is known to have done.
    pub by: Option<String>,
    /// The files in which that work was lost.
    pub paths: Vec<String>,
}
