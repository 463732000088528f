//! The git work tree around a path, as far as fileward depends on it. This never runs git.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::names::STORE;
use crate::sys;

/// A work tree that git would recognize.
pub(crate) struct WorkTree {
    pub top: PathBuf,
    /// Its own git folder. A linked worktree and a submodule have theirs outside the tree.
    pub git_folder: PathBuf,
}

impl WorkTree {
    /// The work tree that holds `folder`.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = top_of(folder)?;
        let dot_git = top.join(".git");
        // In a linked worktree or a submodule, `.git` is a file that names the real folder.
        let git_folder = named_in(&dot_git, b"gitdir: ").unwrap_or(dot_git).canonicalize().ok()?;
        is_git_folder(&git_folder).then(|| Self { top: top.into(), git_folder })
    }

    /// The git folder that all work trees of the repository share.
    pub fn common_folder(&self) -> PathBuf {
        named_in(&self.git_folder.join("commondir"), b"").unwrap_or_else(|| self.git_folder.clone())
    }
}

/// The path that follows `prefix` in one of git's small files. It starts at that file's folder.
fn named_in(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read(file).ok())??;
    Some(file.parent()?.join(sys::path_from(text.strip_prefix(prefix)?.trim_ascii_end())))
}

/// Whether `path` is in a store's folder inside a git folder, whatever that one is called.
pub(super) fn is_in_store(path: &Path) -> bool {
    path.ancestors().any(|folder| {
        let name = folder.file_name().and_then(OsStr::to_str).unwrap_or_default();
        let (stem, user) = name.split_once('-').unwrap_or((name, "0"));
        stem.eq_ignore_ascii_case(STORE)
            && user.parse::<u32>().is_ok()
            && folder.parent().is_some_and(is_git_folder)
    })
}

fn is_git_folder(folder: &Path) -> bool {
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    has("HEAD") && (has("objects") || has("commondir"))
}

/// The top of the work tree that holds `folder`.
pub(crate) fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// Whether the repository of the work tree at `top` has more than one work tree.
pub(crate) fn has_linked_worktrees(top: &Path) -> bool {
    let dot_git = top.join(".git");
    let git_folder = named_in(&dot_git, b"gitdir: ").unwrap_or(dot_git);
    // git keeps the entry of a worktree that was deleted until it is pruned.
    let is_there =
        |entry: PathBuf| named_in(&entry.join("gitdir"), b"").is_some_and(|it| it.exists());
    git_folder.join("commondir").exists()
        || fs::read_dir(git_folder.join("worktrees"))
            .is_ok_and(|entries| entries.flatten().any(|entry| is_there(entry.path())))
}
