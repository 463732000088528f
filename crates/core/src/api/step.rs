//! One step of a transaction, as its caller gave it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Result;
use crate::text::merge::Change;
use crate::text::patch::Hunk;
use crate::text::{Against, Edit};

/// Maps a file's bytes, or `None` for a missing file, to its new bytes.
pub(crate) type Updater = Box<dyn FnMut(Option<&[u8]>) -> Result<Vec<u8>> + Send>;

pub(crate) enum StepKind {
    Edit(Vec<Edit>, Against),
    Write { content: String, force: bool },
    WriteBytes { bytes: Arc<Vec<u8>>, force: bool },
    Hunks(Vec<Hunk>),
    Create { bytes: Arc<Vec<u8>>, is_formattable: bool },
    Copy { from: PathBuf },
    Append(Vec<u8>),
    Update(Updater),
    SetExecutable(bool),
    Remove,
    Rename { to: PathBuf },
}

pub(crate) struct Step {
    pub kind: StepKind,
    pub path: PathBuf,
    pub version: Option<String>,
    pub encoding: Option<String>,
    pub verbatim: bool,
    pub checks_spelling: bool,
    /// Whether the step's paths are relative to the top of the git work tree, as those under a
    /// `diff --git` line are.
    pub from_top: bool,
}

impl Step {
    pub fn new(path: impl AsRef<Path>, kind: StepKind) -> Self {
        let (version, encoding, verbatim, checks_spelling, from_top) = Default::default();
        Self {
            kind,
            path: path.as_ref().into(),
            version,
            encoding,
            verbatim,
            checks_spelling,
            from_top,
        }
    }

    /// The step's file and, for a rename, its destination.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let to = if let StepKind::Rename { to } = &self.kind { Some(to) } else { None };
        std::iter::once(&self.path).chain(to)
    }
}

impl StepKind {
    /// The change to the file's text, if the step is an edit, a write or a list of hunks.
    pub fn text_change(&self) -> Option<Change<'_>> {
        match self {
            Self::Edit(edits, against) => Some(Change::Edits(edits, *against)),
            Self::Hunks(hunks) => Some(Change::Hunks(hunks)),
            Self::Write { content, .. } => Some(Change::Write(content)),
            _ => None,
        }
    }

    /// Whether the step creates its file if that is missing.
    pub fn creates(&self) -> bool {
        match self {
            Self::Edit(edits, _) => edits.first().is_some_and(|edit| edit.old_string.is_empty()),
            Self::Hunks(_) | Self::SetExecutable(_) | Self::Remove | Self::Rename { .. } => false,
            Self::Write { .. } | Self::WriteBytes { .. } | Self::Append(_) | Self::Update(_) => {
                true
            }
            Self::Create { .. } | Self::Copy { .. } => true,
        }
    }

    /// Whether the step fails if its file exists already.
    pub fn needs_free_path(&self) -> bool {
        matches!(self, Self::Create { .. } | Self::Copy { .. })
    }

    /// The number of edits or hunks and the number of bytes, which the request limits count.
    pub fn size(&self) -> (usize, usize) {
        let bytes = |edit: &Edit| edit.old_string.len() + edit.new_string.len();
        match self {
            Self::Edit(edits, _) => (edits.len(), edits.iter().map(bytes).sum()),
            Self::Write { content, .. } => (1, content.len()),
            Self::Hunks(hunks) => (hunks.len(), 0),
            Self::Create { bytes, .. } | Self::WriteBytes { bytes, .. } => (1, bytes.len()),
            Self::Append(bytes) => (1, bytes.len()),
            Self::SetExecutable(_) => (0, 0),
            Self::Update(_) | Self::Copy { .. } | Self::Remove | Self::Rename { .. } => (1, 0),
        }
    }
}
