//! Keeps a caller's lock in force when its markers are removed, as `git clean -x` does.
//!
//! Each marker is backed by a lock on its name (see `sys/name_lock.rs`). The kernel walks a list
//! for each such lock, so only the first `MAX_NAMES` files get one. For the rest, one lock for each
//! folder identifies a witness: the marker that git would remove first. If the witness is gone, all
//! files in the folder count as locked.

use std::ffi::OsString;

use super::lockfile::{self, Owner};
use crate::fs::{OpenPath, Sibling};

/// How many files of a lock have a name lock each.
pub(super) const MAX_NAMES: usize = 256;

/// Backs the markers of `paths`, which share a folder, with one lock.
pub(super) fn lock_together<'a>(paths: impl Iterator<Item = &'a OpenPath>, depth: usize) {
    let hash = |path: &OpenPath| {
        u64::from_str_radix(path.sibling(Sibling::Lock(depth)).to_str()?.get(Sibling::HASH)?, 16)
            .ok()
    };
    if let Some((witness, path)) =
        paths.filter_map(|path| Some((hash(path)?, path))).min_by_key(|it| it.0)
    {
        path.folder.post(depth, witness);
    }
}

/// Whether someone else's lock at this depth holds the file, even if its marker is gone.
pub(super) fn is_held(path: &OpenPath, depth: usize) -> bool {
    if !path.folder.has_name_locks() {
        return false;
    }
    let name = path.sibling(Sibling::Lock(depth));
    path.folder.is_name_locked(&name, None)
        || path.folder.posted(depth).is_some_and(|witness| {
            let mut name = name.to_string_lossy().into_owned();
            name.replace_range(Sibling::HASH, &format!("{witness:016x}"));
            !matches!(lockfile::inspect(&path.folder, &OsString::from(name)), Ok(Owner::Live))
        })
}
