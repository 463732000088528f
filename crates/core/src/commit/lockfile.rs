//! A file whose name is a lock: whoever has the `flock` on the file that the name leads to owns
//! it, and only an owner removes the name.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use crate::sys::{Folder, Status, unless};

/// How long a lock file that this user cannot open must lie untouched to count as abandoned.
/// An owner that was only slow finds out, because it confirms the name before its rename.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);

pub(crate) enum Owner {
    Nobody,
    Live,
    /// The owner died. The lock is now the caller's, until it drops the file.
    Dead(File),
}

/// Locks `file`, and confirms that `name` still leads to it.
pub(crate) fn own(folder: &Folder, name: &OsStr, file: &File) -> io::Result<Option<Status>> {
    let status = folder.io.status(file)?;
    Ok(own_known(folder, name, file, &status)?.then_some(status))
}

/// As [`own`], for a file whose status is at hand.
pub(crate) fn own_known(
    folder: &Folder,
    name: &OsStr,
    file: &File,
    status: &Status,
) -> io::Result<bool> {
    Ok(folder.io.try_lock(file, true)? && folder.leads_to(name, status.id)?)
}

/// Makes and owns the lock file, or says `None` if someone else has the name.
pub(crate) fn create(
    folder: &Folder,
    name: &OsStr,
    mode: u32,
) -> io::Result<Option<(File, Status)>> {
    let Some(file) = unless(ErrorKind::AlreadyExists, folder.create(name, mode))? else {
        return Ok(None);
    };
    match own(folder, name, &file) {
        Ok(status) => Ok(status.map(|status| (file, status))),
        Err(error) => {
            // The name may be someone else's by now, so it is cleared as a dead owner's is.
            drop(file);
            let _ = clear(folder, name);
            Err(error)
        }
    }
}

pub(crate) fn inspect(folder: &Folder, name: &OsStr) -> io::Result<Owner> {
    Ok(match folder.open(name)? {
        None => Owner::Nobody,
        Some(file) if own(folder, name, &file)?.is_some() => Owner::Dead(file),
        Some(_) => Owner::Live,
    })
}

/// Removes the lock file if its owner is dead, and says whether the name is free.
pub(crate) fn clear(folder: &Folder, name: &OsStr) -> io::Result<bool> {
    match unless(ErrorKind::PermissionDenied, inspect(folder, name))? {
        Some(Owner::Nobody) => Ok(true),
        Some(Owner::Live) => Ok(false),
        Some(Owner::Dead(_lock)) => folder.remove(name).map(|()| true),
        None if folder.status(name)?.is_some_and(is_abandoned) => {
            folder.remove(name).map(|()| true)
        }
        None => Ok(false),
    }
}

fn is_abandoned(status: Status) -> bool {
    let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(status.changed.0.max(0) as u64);
    changed.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
}

/// A lock file that is removed when this is dropped.
pub(crate) struct Owned {
    folder: Folder,
    name: OsString,
    pub file: File,
}

impl Owned {
    /// `None` if a live owner has the name.
    pub fn take(folder: Folder, name: OsString) -> io::Result<Option<Self>> {
        let created = if clear(&folder, &name)? { create(&folder, &name, 0o644)? } else { None };
        Ok(created.map(|(file, _)| Self { folder, name, file }))
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.folder.remove(&self.name);
    }
}
