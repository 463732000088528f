//! fileward's private folders, each made on first need.
//!
//! The state folder, `.fileward/` in a root, has the journals. The store's folder has the database
//! and what must be seen by all who share it. It is `fileward/` in the git folder of the first
//! root's work tree, and outside git it is the state folder.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::Disk;
use super::names::{STATE, STORE};
use super::work_tree::WorkTree;
use crate::sys::{self, Folder, unless};

const SYNCED: &str = "synced";

/// The usual name, and the one for a user who finds that the usual folder is someone else's.
fn names(usual: &str) -> [String; 2] {
    [usual.into(), format!("{usual}-{}", sys::user())]
}

fn subfolder((parent, path): (Folder, PathBuf), name: &str) -> io::Result<(Folder, PathBuf)> {
    parent.create_folder(name.as_ref(), 0o700)?;
    Ok((parent.child(name.as_ref())?.ok_or(ErrorKind::NotFound)?, path.join(name)))
}

impl Disk {
    fn find_private(&self, parent: &Path, usual: &str) -> io::Result<Option<(Folder, PathBuf)>> {
        let opened = self.io.folder(parent)?;
        for name in names(usual) {
            match unless(ErrorKind::PermissionDenied, opened.child(name.as_ref()))? {
                Some(Some(folder)) if is_ours(&folder)? => {
                    return Ok(Some((folder, parent.join(name))));
                }
                Some(None) => return Ok(None),
                _ => {}
            }
        }
        Err(io::Error::new(ErrorKind::PermissionDenied, "it belongs to another user"))
    }

    fn make_private(&self, parent: &Path, usual: &str) -> io::Result<(Folder, PathBuf)> {
        let mut found = self.find_private(parent, usual)?;
        for name in names(usual) {
            if found.is_none() {
                self.io.folder(parent)?.create_folder(name.as_ref(), 0o700)?;
                found = self.find_private(parent, usual)?;
            }
        }
        Ok(found.ok_or(ErrorKind::NotFound)?)
    }

    /// This user's state folder in `root`, if there is one.
    pub(crate) fn find_state(&self, root: &Path) -> io::Result<Option<(Folder, PathBuf)>> {
        self.find_private(root, STATE)
    }

    /// Where the first root's state folder is or would be made, for a message.
    pub(crate) fn state_path(&self) -> PathBuf {
        let root = self.roots.first();
        let [usual, own] = names(STATE).map(|name| root.join(name));
        match self.find_state(root) {
            Ok(Some((_, path))) => path,
            Ok(None) if usual.exists() => own,
            _ => usual,
        }
    }

    /// The state folder of the first root, made if it is missing.
    fn state(&self) -> io::Result<(Folder, PathBuf)> {
        self.hide_from_git(&self.roots.first().join(STATE));
        let (folder, path) = self.make_private(self.roots.first(), STATE)?;
        // This hides the folder from a repository that is made later, or whose exclude list is
        // read-only.
        let ignore = OsStr::new(".gitignore");
        if folder.status(ignore)?.is_none_or(|status| status.size == 0) {
            unless(ErrorKind::AlreadyExists, folder.create(ignore, 0o600))?;
            self.io.write_at(&folder.open_to_write(ignore)?, b"*\n", 0)?;
        }
        Ok((folder, path))
    }

    /// A folder inside the state folder, made if it is missing.
    pub(crate) fn state_subfolder(&self, name: &str) -> io::Result<(Folder, PathBuf)> {
        subfolder(self.state()?, name)
    }

    /// A folder inside the state folder, or `None` if it is missing.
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

    /// As [`Self::sync_state`], but only once after `subfolder` was made. An empty file there then
    /// tells all processes that it has been done.
    pub(crate) fn sync_state_once(&self, subfolder: &Folder) -> io::Result<()> {
        if self.io.sync && subfolder.status(SYNCED.as_ref())?.is_none() {
            self.sync_state()?;
            unless(ErrorKind::AlreadyExists, subfolder.create(SYNCED.as_ref(), 0o600))?;
        }
        Ok(())
    }

    /// The work tree that has the store. It is looked for each time, as `git init` may come late.
    pub(crate) fn work_tree(&self) -> Option<WorkTree> {
        WorkTree::around(self.roots.first())
    }

    /// This user's folder for the store of `tree`, if there is one.
    pub(crate) fn find_store(
        &self,
        tree: Option<&WorkTree>,
    ) -> io::Result<Option<(Folder, PathBuf)>> {
        match tree {
            Some(tree) => self.find_private(&tree.git_folder, STORE),
            None => self.find_state(self.roots.first()),
        }
    }

    /// Like [`Self::find_store`], but makes the folder if it is missing.
    pub(crate) fn make_store(&self, tree: Option<&WorkTree>) -> io::Result<(Folder, PathBuf)> {
        tree.map_or_else(|| self.state(), |tree| self.make_private(&tree.git_folder, STORE))
    }

    /// Where the store is or will be, and where one from before `git init` may still be in use.
    pub(crate) fn store_folders(&self) -> Vec<PathBuf> {
        let path = |found: io::Result<Option<(Folder, PathBuf)>>| Some(found.ok()??.1);
        let (root, in_root) = (self.roots.first(), path(self.find_state(self.roots.first())));
        let Some(tree) = self.work_tree() else { return vec![in_root.unwrap_or(root.join(STATE))] };
        let in_git = path(self.find_store(Some(&tree))).unwrap_or(tree.git_folder.join(STORE));
        [in_git].into_iter().chain(in_root).collect()
    }

    /// A folder inside the store's folder, made if it is missing.
    pub(crate) fn store_subfolder(&self, name: &str) -> io::Result<(Folder, PathBuf)> {
        subfolder(self.make_store(self.work_tree().as_ref())?, name)
    }

    /// A folder inside the store's folder, or `None` if it is missing.
    pub(crate) fn existing_store_subfolder(&self, name: &str) -> io::Result<Option<Folder>> {
        self.find_store(self.work_tree().as_ref())?
            .map_or(Ok(None), |(store, _)| store.child(name.as_ref()))
    }
}

/// Whether this user owns `folder`. In another user's folder, that user could read what is stored.
fn is_ours(folder: &Folder) -> io::Result<bool> {
    let (status, user) = (folder.own_status()?, sys::user());
    // A private folder that lets us in is ours, whatever owner it shows. Root gets in anywhere.
    if status.owner.0 == user || user != 0 && status.mode & 0o077 == 0 {
        return Ok(true);
    }
    // exFAT, CIFS and NFS with squashed users show a made-up owner. A new file reveals ours.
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
