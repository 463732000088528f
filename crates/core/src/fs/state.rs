//! The `.fileward/` folder of a root: private, ignored by git, and made on first need.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::Disk;
use super::names::STATE;
use crate::sys::{self, Folder, unless};

/// The name for a user who finds that the usual folder is someone else's.
fn own_name() -> String {
    format!("{STATE}-{}", sys::user())
}

impl Disk {
    /// This user's state folder in `root`, if there is one.
    pub(crate) fn find_state(&self, root: &Path) -> io::Result<Option<(Folder, PathBuf)>> {
        let parent = self.io.folder(root)?;
        for name in [STATE, &own_name()] {
            match unless(ErrorKind::PermissionDenied, parent.child(name.as_ref()))? {
                Some(Some(folder)) if is_ours(&folder)? => {
                    return Ok(Some((folder, root.join(name))));
                }
                Some(None) => return Ok(None),
                _ => {}
            }
        }
        Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"))
    }

    /// The state folder of the first root, made if it is missing.
    fn state(&self) -> io::Result<(Folder, PathBuf)> {
        let root = self.roots.first();
        let mut found = self.find_state(root)?;
        for name in [STATE, &own_name()] {
            if found.is_none() {
                self.io.folder(root)?.create_folder(name.as_ref(), 0o700)?;
                found = self.find_state(root)?;
            }
        }
        let (folder, path) = found.ok_or(ErrorKind::NotFound)?;
        let ignore = OsStr::new(".gitignore");
        if folder.status(ignore)?.is_none_or(|status| status.size == 0) {
            unless(ErrorKind::AlreadyExists, folder.create(ignore, 0o600))?;

            self.io.write_at(&folder.open_to_write(ignore)?, b"*\n", 0)?;
        }
        Ok((folder, path))
    }

    /// A folder inside the state folder, made if it is missing.
    pub(crate) fn state_subfolder(&self, name: &str) -> io::Result<(Folder, PathBuf)> {
        let (state, path) = self.state()?;
        state.create_folder(name.as_ref(), 0o700)?;
        Ok((state.child(name.as_ref())?.ok_or(ErrorKind::NotFound)?, path.join(name)))
    }

    /// The same, unless it is missing.
    pub(crate) fn existing_state_subfolder(&self, name: &str) -> io::Result<Option<Folder>> {
        self.find_state(self.roots.first())?
            .map_or(Ok(None), |(state, _)| state.child(name.as_ref()))
    }

    /// Makes the state folder's own name, and those in it, survive a power cut.
    pub(crate) fn sync_state(&self) -> io::Result<()> {
        if self.io.sync {
            self.io.folder(self.roots.first())?.sync()?;
            self.state()?.0.sync()?;
        }
        Ok(())
    }

    /// The path of a private file in the state folder. `None` if it is missing and not to be made.
    #[cfg(feature = "sqlite")]
    pub(crate) fn state_file(&self, name: &str, create: bool) -> io::Result<Option<PathBuf>> {
        let found = if create { Some(self.state()?) } else { self.find_state(self.roots.first())? };
        let Some((folder, path)) = found else { return Ok(None) };
        if folder.status(name.as_ref())?.is_none() {
            if !create {
                return Ok(None);
            }
            unless(ErrorKind::AlreadyExists, folder.create(name.as_ref(), 0o600))?;
        }
        Ok(Some(path.join(name)))
    }
}

/// In another user's folder, that user could read what this one stores.
fn is_ours(folder: &Folder) -> io::Result<bool> {
    let (status, user) = (folder.own_status()?, sys::user());
    // A private folder that lets us in is ours, whatever owner it shows. Root gets in anywhere.
    if status.owner.0 == user || user != 0 && status.mode & 0o077 == 0 {
        return Ok(true);
    }
    // exFAT, CIFS and NFS with squashed users show a made-up owner. A new file tells which.
    let name = OsString::from(format!("owner-{:x}", RandomState::new().hash_one(())));
    let probe = match folder.create(&name, 0o600) {
        Err(error) if sys::is_denied(&error) => return Ok(false),
        probe => probe?,
    };
    let shown = folder.io.status(&probe);
    drop(probe);
    folder.remove(&name)?;
    Ok(shown?.owner.0 == status.owner.0)
}
