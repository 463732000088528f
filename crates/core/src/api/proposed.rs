//! What hooks and proposals see of a change before it is made, and what a hook may answer.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::Action;
use crate::text::{self, Encoding};

/// What a change would do to one file. Hooks and proposals show it.
#[derive(Clone)]
#[non_exhaustive]
pub struct ProposedFile {
    /// The session that makes the change, if it has one.
    pub session: Option<String>,
    /// The file, relative to the first root and with all links followed.
    pub path: String,
    /// The file's absolute path, with all links followed.
    pub absolute_path: PathBuf,
    /// What the change would do to the file.
    pub action: Action,
    /// Where a moved file comes from.
    pub from: Option<String>,
    /// Whether the caller wants exactly these bytes, so that a formatter should leave them alone.
    /// This is true for an undo, for example. It is false only for an edit, a write or a patch
    /// without `verbatim`, and for a file that a patch adds or `create` makes.
    pub verbatim: bool,
    pub(crate) old: Option<Arc<Vec<u8>>>,
    pub(crate) new: Option<Arc<Vec<u8>>>,
    pub(crate) encoding: Option<Encoding>,
}

impl ProposedFile {
    /// The bytes before the change. `None` for a new file and for a symbolic link.
    pub fn old_bytes(&self) -> Option<&[u8]> {
        self.old.as_ref().map(|bytes| &bytes[..])
    }

    /// The bytes after the change. `None` for a removed file and for a symbolic link.
    pub fn new_bytes(&self) -> Option<&[u8]> {
        self.new.as_ref().map(|bytes| &bytes[..])
    }

    /// The text before the change, as `read` gives it. `None` also if the bytes are not text.
    pub fn old_text(&self) -> Option<String> {
        text::decode(self.old_bytes()?, self.encoding).ok()
    }

    /// The text after the change, as `read` would give it. `None` also if the bytes are not text.
    pub fn new_text(&self) -> Option<String> {
        text::decode(self.new_bytes()?, self.encoding).ok()
    }
}

impl fmt::Debug for ProposedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ProposedFile");
        fields.field("path", &self.path).field("action", &self.action).finish_non_exhaustive()
    }
}

/// A hook's decision on the change to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Make the change as it is.
    Accept,
    /// Store this text instead. The file keeps its encoding and line endings.
    Rewrite(String),
    /// Refuse the whole call as `rejected`, for this reason.
    Refuse(String),
}
