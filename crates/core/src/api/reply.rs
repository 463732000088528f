//! The result of each operation. By default, paths are relative to the first root.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The text of a file, or a page of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ReadResult {
    /// The file.
    pub path: String,
    /// Identifies the file's current bytes. Pass it with a change to refuse overwriting others.
    pub version: String,
    /// The text, with no BOM and with LF line ends.
    pub content: String,
    /// Whether this reply holds the whole file.
    pub complete: bool,
    /// The number of lines in the file.
    pub total_lines: u64,
    /// The offset of the next page, when lines follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<u64>,
    /// If the content is a piece of one long line, the column of the next piece. Read it with the
    /// same offset.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_column: Option<u64>,
    /// What else the caller should know.
    pub notices: Vec<String>,
}

/// The bytes of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BytesResult {
    /// The file.
    pub path: String,
    /// Identifies the file's current bytes. Pass it with a change to refuse overwriting others.
    pub version: String,
    /// All of the file, as it is stored.
    pub bytes: Vec<u8>,
    /// What else the caller should know.
    pub notices: Vec<String>,
}

/// A change to one file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WriteResult {
    /// The file.
    pub path: String,
    /// Identifies the file's bytes after the call.
    pub version: String,
    /// The change as a unified diff.
    pub diff: String,
    /// What else the caller should know.
    pub notices: Vec<String>,
    /// The change's id in the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<u64>,
    /// Whether the outcome differs from what the request spelled out, as it may after a loose match
    /// or a formatter. If so, show the diff to the model.
    #[serde(skip)]
    pub differs: bool,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// The file was created.
    Add,
    /// The file was changed and kept its path.
    Update,
    /// The file was removed.
    Delete,
    /// The file was moved here from another path.
    Move,
}

/// What a change did to one of its files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FileResult {
    /// The file.
    pub path: String,
    /// What happened to the file.
    pub action: Action,
    /// Where a moved file came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Identifies the file's bytes after the call. A removed file has none, except in a dry run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The change as a unified diff.
    pub diff: String,
}

/// A change to any number of files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FilesResult {
    /// The files, in the order of the request.
    pub files: Vec<FileResult>,
    /// What else the caller should know.
    pub notices: Vec<String>,
    /// The change's id in the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<u64>,
    /// Whether the outcome differs from what the request spelled out, as it may after a loose match
    /// or a formatter. If so, show the diff to the model.
    #[serde(skip)]
    pub differs: bool,
    /// For an undo, the ids of the changes that it takes back, newest first.
    #[serde(skip)]
    pub undoes: Vec<u64>,
    /// For an undo, the note of the changes that it takes back, if they all have the same note.
    #[serde(skip)]
    pub undone_note: Option<String>,
}

/// A file that differs from what the session read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ChangedFile {
    /// The file.
    pub path: String,
    /// The sessions that changed the file, if the history shows that nobody else did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

/// The files that have changed since a session read them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StatusResult {
    /// The files that the session read and that are different now, sorted by path.
    pub changed: Vec<ChangedFile>,
}

/// An entry of the history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Change {
    /// The id that undo takes. Ids grow, and are never used twice.
    pub id: u64,
    /// When the change was made, in RFC 3339 form.
    pub time: String,
    /// The session that made the change, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// The author's short note on the purpose of the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The files that it changed.
    pub paths: Vec<String>,
    /// For an undo, the change that it took back. If it took back several, this is the newest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<u64>,
    /// For an undo of several changes, the older ones, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_undoes: Vec<u64>,
    /// Whether the whole change has been undone.
    pub undone: bool,
    /// The change as a unified diff, if the request asked for diffs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// Prints one line with the change's id, time, author, files and note.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = self.by.as_deref().unwrap_or("-");
        write!(f, "{}  {}  {by}  {}", self.id, self.time, self.paths.join(", "))?;
        self.note.iter().try_for_each(|note| write!(f, "  \"{note}\""))?;
        match (self.undoes, self.also_undoes.len()) {
            (None, _) => {}
            (Some(undone), 0) => write!(f, "  (undoes {undone})")?,
            (Some(undone), more) => write!(f, "  (undoes {undone} and {more} more)")?,
        }
        f.write_str(if self.undone { "  (undone)" } else { "" })
    }
}

/// A part of the history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct HistoryResult {
    /// The changes, newest first.
    pub changes: Vec<Change>,
}
