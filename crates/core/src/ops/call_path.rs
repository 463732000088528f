//! The paths of a call, and what it needs of their files.

use std::path::PathBuf;

use crate::api::{Detail, Error, Result};
use crate::engine::Engine;
use crate::fs::{Intent, Key};

/// What an operation needs to do with its files. A batch gets the highest access that any of its
/// calls needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// The operation reads only some lines, so a large file need not be loaded.
    Pages,
    /// The operation changes nothing.
    Read,
    /// The operation gives existing files new bytes.
    Rewrite,
    /// The operation may also create a file and its folders.
    Create,
    /// The operation may also remove or move files or change their modes, which needs a journal.
    Restructure,
    /// The operation locks the files, and keeps the locks after it has run.
    Lock,
    /// The operation holds the locks already, and loads the files itself.
    Held,
}

/// One path of a call, both as the caller spelled it and as it was resolved.
#[derive(Clone)]
pub(crate) struct CallPath {
    pub spelled: PathBuf,
    pub intent: Intent,
    pub key: Key,
    /// Whether the path has no symbolic link and no `..`. If so, opening the key without following
    /// links is enough to confirm that the path still leads there.
    pub direct: bool,
}

impl CallPath {
    pub fn resolve(engine: &Engine, spelled: PathBuf, intent: Intent) -> Result<Self> {
        require_unambiguous(engine, &spelled)?;
        let (key, direct) = engine.disk.roots.resolve(&spelled, intent)?;
        Ok(Self { spelled, intent, key, direct })
    }
}

/// Refuses a relative path from an agent that may have moved to another worktree.
pub(super) fn require_unambiguous(engine: &Engine, path: &std::path::Path) -> Result<()> {
    let roots = &engine.disk.roots;
    if engine.options.guards_worktrees && path.is_relative() && roots.has_linked_worktrees() {
        let message = format!(
            "The path {} is relative, and this repository has several worktrees, so it could mean \
             a file in any of them. Give an absolute path. This server works in {}.",
            path.display(),
            roots.first().display()
        );
        return Err(Error::InvalidRequest(Detail::about(path.display(), message)));
    }
    Ok(())
}
