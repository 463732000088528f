//! Lock files. Whoever has the `flock` on the file that a name leads to owns that name, and only
//! the owner may remove it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::time::Duration;

use crate::fs::{OpenPath, Opened, Source};
use crate::sys::{Folder, Lock, Status, unless};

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
fn own(folder: &Folder, name: &OsStr, file: &mut File) -> io::Result<Option<Status>> {
    let mut confirmed = || {
        let status = folder.io.status(file)?;
        let lock = folder.lock(name, file)?;
        if lock == Lock::Refused || !folder.leads_to(name, status.id)? {
            return Ok(None);
        }
        // The owner is dead, but a shared lock is not enough: two holders could both remove the
        // name.
        if lock == Lock::Shared {
            Err(ErrorKind::PermissionDenied.into())
        } else {
            Ok(Some(status))
        }
    };
    unless(ErrorKind::StaleNetworkFileHandle, confirmed()).map(Option::flatten)
}

/// Locks a user's file, and confirms that its name still leads to it. A link needs no lock.
pub(crate) fn own_opened(path: &OpenPath, opened: &mut Opened) -> io::Result<bool> {
    let Source::File(file) = &mut opened.source else { return Ok(true) };
    Ok(path.folder.lock(path.name(), file)? != Lock::Refused
        && path.folder.leads_to(path.name(), opened.status.id)?)
}

/// Makes and owns the lock file, or says `None` if someone else has the name.
pub(crate) fn create(
    folder: &Folder,
    name: &OsStr,
    mode: u32,
) -> io::Result<Option<(File, Status)>> {
    let Some(mut file) = unless(ErrorKind::AlreadyExists, folder.create(name, mode))? else {
        return Ok(None);
    };
    match own(folder, name, &mut file) {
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
    let Some(mut file) = folder.open(name)? else { return Ok(Owner::Nobody) };
    Ok(if own(folder, name, &mut file)?.is_some() { Owner::Dead(file) } else { Owner::Live })
}

/// Removes the lock file if its owner is dead, and says whether the name is free.
pub(crate) fn clear(folder: &Folder, name: &OsStr) -> io::Result<bool> {
    match unless(ErrorKind::PermissionDenied, inspect(folder, name))? {
        Some(Owner::Nobody) => Ok(true),
        Some(Owner::Live) => Ok(false),
        Some(Owner::Dead(_lock)) => folder.remove(name).map(|()| true),
        None if folder.status(name)?.is_some_and(|it| it.is_older_than(ABANDONED_AFTER)) => {
            folder.remove(name).map(|()| true)
        }
        None => Ok(false),
    }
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
