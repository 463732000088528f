//! The requests for reading, editing, writing, patching, listing the history and undoing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::When;
use crate::text::{Against, Edit};

/// What to do with a change whose file has changed since the caller read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnStale {
    /// Refuse the change as `stale`, and say what has changed in the file.
    #[default]
    Reject,
    /// Merge the two changes. If both touch the same lines, the call is a `conflict`.
    Merge,
}

/// What to do with a change to a file that has a hard link outside the roots. The files that pnpm,
/// uv and conda install have such links into a shared cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HardLinks {
    /// Refuse the change as `outside_root`.
    #[default]
    Refuse,
    /// Change the file under all its names.
    Keep,
    /// Replace this path with a changed copy, and leave the file's other names as they are.
    Split,
}

/// Defines chainable setters, each named after its field.
macro_rules! setters {
    ($($field:ident: $kind:ty => $value:expr),* $(,)?) => {$(
        #[doc = concat!("Sets `", stringify!($field), "`.")]
        #[must_use]
        pub fn $field(mut self, $field: $kind) -> Self {
            self.$field = $value;
            self
        }
    )*};
}
pub(super) use setters;

/// Reads a text file, or some of its lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ReadRequest {
    /// The file: absolute, or relative to the root.
    pub path: PathBuf,
    /// The first line to return, from 1.
    pub offset: Option<u64>,
    /// The character of that line to start at, from 1, to read a long line in pieces.
    pub column: Option<u64>,
    /// The most lines to return.
    pub limit: Option<u64>,
    /// Start each line with its number and a tab.
    #[serde(default)]
    pub line_numbers: bool,
    /// The encoding of a file that is neither UTF-8 nor has a BOM, such as windows-1252.
    pub encoding: Option<String>,
    /// The most bytes of content to return. A line is cut only when it alone is longer.
    #[serde(skip)]
    pub max_bytes: Option<usize>,
    /// The most bytes that the result's path and content may take in JSON, with their escapes.
    #[serde(skip)]
    pub max_json_bytes: Option<usize>,
    /// The text that another read tool has just shown to the agent, starting at line `offset`. Its
    /// lines count as read only up to the first one that differs from the file.
    #[serde(skip)]
    pub shown: Option<String>,
}

impl ReadRequest {
    /// Reads all of `path`.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), ..Self::default() }
    }

    setters! {
        offset: u64 => Some(offset),
        column: u64 => Some(column),
        limit: u64 => Some(limit),
        line_numbers: bool => line_numbers,
        encoding: impl Into<String> => Some(encoding.into()),
        max_bytes: usize => Some(max_bytes),
        max_json_bytes: usize => Some(max_json_bytes),
        shown: impl Into<String> => Some(shown.into()),
    }
}

impl<P: AsRef<Path>> From<P> for ReadRequest {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

/// Replaces text in a file. Either all edits are applied or none is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EditRequest {
    /// The file: absolute, or relative to the root.
    pub path: PathBuf,
    /// The replacements, in order.
    pub edits: Vec<Edit>,
    /// Whether each edit is matched in the outcome of the edit before it (`previous`), or all are
    /// matched in the text as it was before the call (`original`).
    #[serde(default)]
    pub against: Against,
    /// The version of the file that this change is based on. It is checked in place of the
    /// session's last read. Leave it out of parallel edits to one file, as the first would outdate
    /// it.
    pub version: Option<String>,
    /// Store the new text exactly as given, even a NUL or a comment like "rest unchanged".
    #[serde(default)]
    pub verbatim: bool,
    /// The encoding of a file that is neither UTF-8 nor has a BOM, such as windows-1252.
    pub encoding: Option<String>,
    /// A few words on the change's purpose, which other agents and the history show.
    pub note: Option<String>,
    /// Return the diff and change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// Refuse to create a file whose path is probably a mistake, such as `~/notes.txt`. Set this
    /// when the path comes from a model.
    #[serde(skip)]
    pub checks_spelling: bool,
    /// What to do if the file has changed since it was read. The default is the instance's setting.
    #[serde(skip)]
    pub on_stale: Option<OnStale>,
}

impl EditRequest {
    /// An edit of `path`, with no replacements yet.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), ..Self::default() }
    }

    /// Adds the replacement of text that occurs once.
    #[must_use]
    pub fn replace(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.edits.push(Edit::new(old, new));
        self
    }

    /// Adds the replacement of the occurrence that covers `line`, counted from 1.
    #[must_use]
    pub fn replace_at(
        mut self,
        line: usize,
        old: impl Into<String>,
        new: impl Into<String>,
    ) -> Self {
        self.edits.push(Edit::new(old, new).line(line));
        self
    }

    /// Adds the replacement of every occurrence.
    #[must_use]
    pub fn replace_all(mut self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.edits.push(Edit::all(old, new));
        self
    }

    setters! {
        against: Against => against,
        verbatim: bool => verbatim,
        checks_spelling: bool => checks_spelling,
        version: impl Into<String> => Some(version.into()),
        encoding: impl Into<String> => Some(encoding.into()),
        note: impl Into<String> => Some(note.into()),
        dry_run: bool => dry_run,
        on_stale: OnStale => Some(on_stale),
    }
}

/// Creates a file, or replaces all of its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WriteRequest {
    /// The file: absolute, or relative to the root. Missing folders are created.
    pub path: PathBuf,
    /// The file's whole new text.
    pub content: String,
    /// The version from a read of the whole file. It is checked in place of the session's last
    /// read.
    pub version: Option<String>,
    /// Store exactly this content, instead of keeping the file's BOM, encoding and line endings.
    #[serde(default)]
    pub verbatim: bool,
    /// The encoding of a file that is neither UTF-8 nor has a BOM, such as windows-1252.
    pub encoding: Option<String>,
    /// A few words on the change's purpose, which other agents and the history show.
    pub note: Option<String>,
    /// Return the diff and change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// Replace the file even if the caller has not read it, or it has changed since the read.
    #[serde(skip)]
    pub force: bool,
    /// Refuse to create a file whose path is probably a mistake, such as `~/notes.txt`. Set this
    /// when the path comes from a model.
    #[serde(skip)]
    pub checks_spelling: bool,
    /// What to do if the file has changed since it was read. The default is the instance's setting.
    #[serde(skip)]
    pub on_stale: Option<OnStale>,
}

impl WriteRequest {
    /// Writes `content` to `path`.
    pub fn new(path: impl AsRef<Path>, content: impl Into<String>) -> Self {
        Self { path: path.as_ref().into(), content: content.into(), ..Self::default() }
    }

    setters! {
        version: impl Into<String> => Some(version.into()),
        verbatim: bool => verbatim,
        encoding: impl Into<String> => Some(encoding.into()),
        note: impl Into<String> => Some(note.into()),
        dry_run: bool => dry_run,
        force: bool => force,
        checks_spelling: bool => checks_spelling,
        on_stale: OnStale => Some(on_stale),
    }
}

/// Creates or replaces a file with bytes that need not be text. Such a change is never merged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BytesRequest {
    /// The file: absolute, or relative to the root. Missing folders are created.
    pub path: PathBuf,
    /// The file's whole new content.
    pub bytes: Vec<u8>,
    /// The version from a read of the whole file. It is checked in place of the session's last
    /// read.
    pub version: Option<String>,
    /// A few words on the change's purpose, which other agents and the history show.
    pub note: Option<String>,
    /// Return the diff and change nothing.
    pub dry_run: bool,
    /// Replace the file even if the caller has not read it, or it has changed since the read.
    pub force: bool,
}

impl BytesRequest {
    /// Writes `bytes` to `path`.
    pub fn new(path: impl AsRef<Path>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { path: path.as_ref().into(), bytes: bytes.into(), ..Self::default() }
    }

    setters! {
        version: impl Into<String> => Some(version.into()),
        note: impl Into<String> => Some(note.into()),
        dry_run: bool => dry_run,
        force: bool => force,
    }
}

/// Applies a patch. Either all of its files change or none does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PatchRequest {
    /// The patch, from `*** Begin Patch` to `*** End Patch`, or a unified diff.
    pub patch: String,
    /// For each path, the version that its change is based on. It is checked in place of the
    /// session's last read.
    #[serde(default)]
    pub versions: BTreeMap<String, String>,
    /// Store the added lines exactly as given, even a NUL or a comment like "rest unchanged".
    #[serde(default)]
    pub verbatim: bool,
    /// A few words on the change's purpose, which other agents and the history show.
    pub note: Option<String>,
    /// Return the diffs and change nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// What to do if a file has changed since it was read. The default is the instance's setting.
    #[serde(skip)]
    pub on_stale: Option<OnStale>,
}

impl PatchRequest {
    /// Applies `patch`.
    pub fn new(patch: impl Into<String>) -> Self {
        Self { patch: patch.into(), ..Self::default() }
    }

    /// Checks `path` against `version` instead of the session's last read.
    #[must_use]
    pub fn version(mut self, path: impl Into<String>, version: impl Into<String>) -> Self {
        self.versions.insert(path.into(), version.into());
        self
    }

    setters! {
        verbatim: bool => verbatim,
        note: impl Into<String> => Some(note.into()),
        dry_run: bool => dry_run,
        on_stale: OnStale => Some(on_stale),
    }
}

/// Lists changes, newest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct HistoryRequest {
    /// Only changes to this file.
    pub path: Option<PathBuf>,
    /// Only changes by this session.
    pub by: Option<String>,
    /// Only changes since this point in the history.
    pub since: Option<When>,
    /// Only the change with this id.
    pub change: Option<u64>,
    /// The most changes to list.
    pub limit: Option<usize>,
    /// Include each change's diff. If `path` is set, the diffs cover only that file.
    #[serde(default, rename = "diff", skip_serializing_if = "std::ops::Not::not")]
    pub diffs: bool,
}

impl HistoryRequest {
    /// The newest changes to any file.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        path: impl AsRef<Path> => Some(path.as_ref().into()),
        by: impl Into<String> => Some(by.into()),
        since: impl Into<When> => Some(since.into()),
        change: u64 => Some(change),
        limit: usize => Some(limit),
        diffs: bool => diffs,
    }
}

/// Takes back one or more changes, and keeps later changes to other lines. If any of them cannot be
/// taken back, nothing changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct UndoRequest {
    /// The id of the change. The default is the session's newest change that is neither undone nor
    /// an undo, which needs a named session.
    pub change: Option<u64>,
    /// The ids of several changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<u64>,
    /// Instead of ids, take back the session's changes since this point in the history.
    pub since: Option<When>,
    /// Instead of ids, take back the session's changes that have this note.
    pub note: Option<String>,
    /// More files or folders to take back. An undo of several changes normally leaves a file that
    /// changed while a shell command ran, if nothing ties that file to the session.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<PathBuf>,
    /// Return the diffs and change nothing.
    #[serde(default)]
    pub dry_run: bool,
}

impl UndoRequest {
    /// Takes back the session's newest change that is neither undone nor an undo.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        change: u64 => Some(change),
        changes: impl IntoIterator<Item = u64> => changes.into_iter().collect(),
        since: impl Into<When> => Some(since.into()),
        note: impl Into<String> => Some(note.into()),
        paths: impl IntoIterator<Item = impl AsRef<Path>> =>
            paths.into_iter().map(|path| path.as_ref().into()).collect(),
        dry_run: bool => dry_run,
    }

    /// Whether the request names its changes by id. If it does not, the changes that it means
    /// depend on the session's earlier calls.
    pub fn has_ids(&self) -> bool {
        self.change.is_some() || !self.changes.is_empty()
    }
}
