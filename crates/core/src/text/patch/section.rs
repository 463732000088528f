//! What a patch asks for.

use super::Hunk;

/// A patch, as it was read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Patch {
    /// The files, in the order of the patch.
    pub sections: Vec<Section>,
    /// Whether the patch has `diff --git` lines. Its paths then start at the top of the work tree.
    pub has_git_headers: bool,
}

/// One file's part of a patch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Section {
    /// The path as the patch spells it. One that git quoted need not be UTF-8.
    pub path: Vec<u8>,
    /// What happens to the file.
    pub action: Action,
    /// Whether the file is executable afterwards, if the patch says.
    pub executable: Option<bool>,
}

/// What a patch does to one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    /// Creates it with this text.
    Add(String),
    /// Removes the file. A unified diff also lists the file's lines in a hunk, which has to match.
    Delete(Option<Hunk>),
    /// Changes it, moves it, or both.
    Update {
        /// The changes, for [`apply`](super::apply). Empty for a bare move.
        hunks: Vec<Hunk>,
        /// Where the file goes.
        move_to: Option<Vec<u8>>,
    },
}

impl Section {
    pub(super) fn new(path: impl Into<Vec<u8>>, action: Action) -> Section {
        Section { path: path.into(), action, executable: None }
    }
}
