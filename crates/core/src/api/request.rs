//! The arguments of each operation.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::When;
use crate::text::{Against, Edit};

/// What happens to a change whose file differs from what the caller read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnStale {
    /// Refuse it, and say what changed.
    #[default]
    Reject,
    /// Merge it with the other change, unless both touch the same lines.
    Merge,
}

/// What happens to a change of a file that has a hard link outside the roots, as the files that
/// pnpm, uv and conda install do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HardLinks {
    /// Refuse it as `outside_root`.
    #[default]
    Refuse,
    /// Change the file under all its names.
    Keep,
    /// Give this name a changed copy, and leave the others as they are.
    Split,
}

/// Chainable setters, each named after its field.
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
    /// The lines from `offset` on, as another read tool has just shown them to the agent. Only
    /// those that the file has count as read, up to the first that differs.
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

/// Replaces text in a file. All edits land, or none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct EditRequest {
    /// The file: absolute, or relative to the root.
    pub path: PathBuf,
    /// The replacements, in order.
    pub edits: Vec<Edit>,
    /// Match each edit in the outcome of the one before (previous), or all in the text as it was
    /// (original).
    #[serde(default)]
    pub against: Against,
    /// The version this change rests on, checked in place of the last read. Leave it out of
    /// parallel edits to one file.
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
    /// The path is a model's, so one that it hardly means, such as `~/notes.txt`, is not created.
    #[serde(skip)]
    pub checks_spelling: bool,
    /// Overrides the instance's choice for this call.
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
    /// The version from a read of the whole file, checked in place of the last read.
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
    /// Replace whatever the file holds, read or not.
    #[serde(skip)]
    pub force: bool,
    /// The path is a model's, so one that it hardly means, such as `~/notes.txt`, is not created.
    #[serde(skip)]
    pub checks_spelling: bool,
    /// Overrides the instance's choice for this call.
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

/// Creates a file or replaces it, with any bytes. It is never merged.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BytesRequest {
    /// The file: absolute, or relative to the root. Missing folders are created.
    pub path: PathBuf,
    /// All that the file is to hold.
    pub bytes: Vec<u8>,
    /// The version from a read of the whole file, checked in place of the last read.
    pub version: Option<String>,
    /// A few words on the change's purpose, which other agents and the history show.
    pub note: Option<String>,
    /// Return the diff and change nothing.
    pub dry_run: bool,
    /// Replace whatever the file holds, read or not.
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

/// Applies a patch to several files, all or none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct PatchRequest {
    /// The patch, from `*** Begin Patch` to `*** End Patch`, or a unified diff.
    pub patch: String,
    /// By path, the version that a file's change rests on, checked in place of the last read.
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
    /// Overrides the instance's choice for this call.
    #[serde(skip)]
    pub on_stale: Option<OnStale>,
}

impl PatchRequest {
    /// Applies `patch`.
    pub fn new(patch: impl Into<String>) -> Self {
        Self { patch: patch.into(), ..Self::default() }
    }

    /// Checks `path` against `version` instead of the session's stamp.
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
    /// Only changes from then on.
    pub since: Option<When>,
    /// Only the change with this id.
    pub change: Option<u64>,
    /// The most changes to list.
    pub limit: Option<usize>,
    /// Give each change's diff too. With a `path`, it has only that file.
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

/// Takes back one change or several, all or none, and keeps later changes to other lines.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct UndoRequest {
    /// The id of the change. The default is the named session's newest that is not undone.
    pub change: Option<u64>,
    /// The ids of several changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<u64>,
    /// In place of ids: the named session's changes from then on.
    pub since: Option<When>,
    /// In place of ids: the named session's changes that have this note.
    pub note: Option<String>,
    /// An undo of several changes leaves the files that only happened to change while a command
    /// ran. These files, and those in these folders, are taken back too.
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

    /// Whether it names its changes. If not, they depend on the session's other calls.
    pub fn has_ids(&self) -> bool {
        self.change.is_some() || !self.changes.is_empty()
    }
}
