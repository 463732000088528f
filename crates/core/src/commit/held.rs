//! Checks whether a file is in the middle of a change, without recovering or removing anything.

use super::lease::Lease;
use super::lockfile::{self, Owner};
use super::name_locks;
use crate::fs::{Disk, Key, Sibling};

impl Disk {
    /// Whether a lock, a lease, a transaction or a commit has the file, so that its record is still
    /// to come.
    pub fn is_held(&self, key: &Key) -> bool {
        let Ok(Some(path)) = self.open_path(key, None) else { return false };
        let is_live = |kind| match lockfile::inspect(&path.folder, &path.sibling(kind)) {
            Ok(Owner::Dead(marker)) => Lease::read(&self.io, &marker).is_some_and(|it| it.lasts()),
            owner => matches!(owner, Ok(Owner::Live)),
        };
        let is_locked = || {
            let opened = self.open(&path).ok().flatten();
            let file = opened.as_ref().and_then(|opened| opened.file());
            file.is_some_and(|file| matches!(self.io.try_lock(file, false), Ok(false)))
        };
        name_locks::is_held(&path, 0)
            || [Sibling::Lock(0), Sibling::Transaction].into_iter().any(is_live)
            || is_locked()
    }
}
