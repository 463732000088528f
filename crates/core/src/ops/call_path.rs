//! The paths of a call, and what it needs of their files.

use std::path::PathBuf;

use crate::api::{Detail, Error, Result};
use crate::engine::Engine;
use crate::fs::{Intent, Key};

/// What an operation needs of its files. A batch gets the most that any of its calls needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// It reads some lines, so a large file need not be loaded.
    Pages,
    /// It changes nothing.
    Read,
    /// It gives existing files new bytes.
    Rewrite,
    /// It may also make a file, and so its folders.
    Create,
    /// It may also remove or move files or change their modes, which takes a journal.
    Restructure,
    /// It locks the files, and keeps the locks.
    Lock,
    /// It has the locks already, and loads the files itself.
    Held,
}

/// A path of a call.
#[derive(Clone)]
pub(crate) struct CallPath {
    pub spelled: PathBuf,
    pub intent: Intent,
    pub key: Key,
    /// Reached with no link and no `..`, so opening the key without links confirms it.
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
