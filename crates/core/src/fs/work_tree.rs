//! The git work tree around a root, as far as paths depend on it. This never runs git.

use std::fs;
use std::path::{Path, PathBuf};

/// The top of the work tree that holds `folder`.
pub(crate) fn top_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// Whether the repository of the work tree at `top` has more than one work tree.
pub(crate) fn has_linked_worktrees(top: &Path) -> bool {
    let dot_git = top.join(".git");
    // In a linked worktree or a submodule, `.git` is a file that names the real folder.
    let named = fs::read_to_string(&dot_git).ok();
    let named = named.as_deref().and_then(|text| text.strip_prefix("gitdir: "));
    let git_folder = named.map_or(dot_git, |folder| top.join(folder.trim_end()));
    // git keeps the entry of a worktree that was deleted until it is pruned.
    let is_there = |entry: PathBuf| {
        fs::read_to_string(entry.join("gitdir"))
            .is_ok_and(|path| entry.join(path.trim_end()).exists())
    };
    (named.is_some() && git_folder.join("commondir").exists())
        || fs::read_dir(git_folder.join("worktrees"))
            .is_ok_and(|entries| entries.flatten().any(|entry| is_there(entry.path())))
}
