//! Where a file is: its open folder, its name there, and the names of its hidden siblings.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Disk, Failure, Key, Reason, Sibling, spelling};
use crate::api::{Detail, Error};
use crate::sys::{self, FileType, Folder};

/// A name in a folder that was reached from a root through no link.
pub(crate) struct OpenPath {
    pub key: Key,
    pub folder: Arc<Folder>,
    /// The path as messages give it.
    pub shown: String,
    stem: String,
}

impl OpenPath {
    pub fn name(&self) -> &OsStr {
        self.key.path().file_name().unwrap_or_default()
    }

    pub fn sibling(&self, kind: Sibling) -> OsString {
        match kind {
            // A change of case stages the file under both of its spellings.
            Sibling::New | Sibling::Old if self.key.is_folded() => {
                kind.name(&Sibling::stem(self.name()))
            }
            _ => kind.name(&self.stem),
        }
    }

    /// Whether the name is taken by a file that is stored under another spelling.
    pub fn is_respelled(&self) -> bool {
        self.key.is_folded() && spelling::is_respelled(self.key.path())
    }

    /// Whether the two are spellings that have their locks and markers in common.
    pub fn shares_locks_with(&self, other: &Self) -> bool {
        self.stem == other.stem && self.key.path().parent() == other.key.path().parent()
    }

    /// Removes what a transaction has put beside the file, but for its marker.
    pub fn remove_staged(&self) -> io::Result<()> {
        self.folder.remove(&self.sibling(Sibling::New))?;
        self.folder.remove(&self.sibling(Sibling::Old))
    }

    /// Removes a marker. For a transaction's marker, the staged siblings are removed first.
    pub fn remove_marker(&self, kind: Sibling) -> io::Result<()> {
        if kind == Sibling::Transaction {
            self.remove_staged()?;
        }
        self.folder.remove(&self.sibling(kind))
    }

    /// Converts a failed system call to a failure, where `action` completes "Cannot ... PATH".
    pub fn failed(&self, action: &'static str) -> impl Fn(io::Error) -> Failure {
        move |cause| match sys::is_stale(&cause) {
            true => Reason::Changed.into(),
            false => Error::system(action, &self.shown, cause).into(),
        }
    }

    /// As [`Self::failed`], where another program may just have removed the file or its folder.
    pub fn failed_unless_gone(&self, action: &'static str) -> impl Fn(io::Error) -> Failure {
        move |cause| match cause.kind() {
            ErrorKind::NotFound => Reason::Changed.into(),
            _ => self.failed(action)(cause),
        }
    }
}

/// The folders that were made to lock a new file. Those still empty at the end are removed.
#[derive(Default)]
pub(crate) struct MadeFolders(Vec<(Arc<Folder>, PathBuf)>);

impl MadeFolders {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|(_, path)| &**path)
    }
}

impl Drop for MadeFolders {
    fn drop(&mut self) {
        for (parent, path) in self.0.iter().rev() {
            parent.remove_empty_folder(path.file_name().unwrap_or_default());
        }
    }
}

impl Disk {
    /// Opens the folder of `key`. Gives `None` if its folder is missing and `made` is not given.
    pub(crate) fn open_path(
        &self,
        key: &Key,
        made: Option<&mut MadeFolders>,
    ) -> Result<Option<OpenPath>, Failure> {
        Ok(self.walk(key, made)?.map(|folder| self.open_path_in(folder, key)))
    }

    /// As [`Self::open_path`], reusing the open folder of `neighbour` if that is the right one.
    pub(crate) fn open_path_near(
        &self,
        key: &Key,
        neighbour: Option<&OpenPath>,
        made: Option<&mut MadeFolders>,
    ) -> Result<Option<OpenPath>, Failure> {
        match neighbour.filter(|near| near.key.path().parent() == key.path().parent()) {
            Some(near) => Ok(Some(self.open_path_in(near.folder.clone(), key))),
            None => self.open_path(key, made),
        }
    }

    fn open_path_in(&self, folder: Arc<Folder>, key: &Key) -> OpenPath {
        let name = key.path().file_name().unwrap_or_default();
        let folded = key.is_folded().then(|| spelling::fold(name));
        let stem = Sibling::stem(folded.as_deref().unwrap_or(name));
        // Version 0.1 gave a transaction's marker the unfolded name, so rename any that it left.
        if folded.is_some_and(|folded| folded != name) {
            let unfolded = Sibling::Transaction.name(&Sibling::stem(name));
            if folder.status(&unfolded).is_ok_and(|marker| marker.is_some()) {
                let _ = folder.rename_exclusively(&unfolded, &Sibling::Transaction.name(&stem));
            }
        }
        OpenPath { key: key.clone(), folder, shown: self.roots.shown(key), stem }
    }

    /// Whether the folder that was opened for `path` is still the one that its path leads to.
    pub(crate) fn is_in_place(&self, path: &OpenPath) -> Result<bool, Failure> {
        let id =
            |folder: &Folder| folder.own_status().map(|it| it.id).map_err(path.failed("reach"));
        let Some(now) = self.walk(&path.key, None)? else { return Ok(false) };
        Ok(id(&now)? == id(&path.folder)?)
    }

    /// Syncs the folders above a new file's folder, since whoever made them may not have done so
    /// yet.
    pub(crate) fn sync_ancestors(&self, key: &Key) -> io::Result<()> {
        if self.io.sync
            && let Some((root, rest)) = self.roots.split(key.path())
        {
            let mut folder = self.io.folder(root)?;
            for name in rest.parent().into_iter().flatten() {
                folder.sync()?;
                folder = folder.child(name)?.ok_or(ErrorKind::NotFound)?;
            }
        }
        Ok(())
    }

    /// Opens each folder from the root down without following links, so that one swapped for a
    /// link since the path was resolved cannot lead outside.
    fn walk(
        &self,
        key: &Key,
        mut made: Option<&mut MadeFolders>,
    ) -> Result<Option<Arc<Folder>>, Failure> {
        let failed = |cause| Failure::from(Error::system("reach", self.roots.shown(key), cause));
        let (root, rest) =
            self.roots.split(key.path()).ok_or_else(|| failed(ErrorKind::NotFound.into()))?;
        let mut folder = Arc::new(self.io.folder(root).map_err(failed)?);
        let mut path = root.to_owned();
        for name in rest.parent().into_iter().flatten() {
            path.push(name);
            let mut child = folder.child(name);
            if let (Ok(None), Some(made)) = (&child, &mut made) {
                match folder.create_folder(name, 0o777) {
                    Ok(true) => made.0.push((folder.clone(), path.clone())),
                    Ok(false) => {}
                    Err(cause) if cause.kind() == ErrorKind::NotFound => {
                        return Err(Reason::Changed.into());
                    }
                    Err(cause) => return Err(failed(cause)),
                }
                child = folder.child(name);
            }
            folder = match child {
                Ok(Some(child)) => Arc::new(child),
                Ok(None) if made.is_some() => return Err(Reason::Changed.into()),
                Ok(None) => return Ok(None),
                Err(cause) => {
                    return Err(
                        match folder.status(name).ok().flatten().map(|status| status.kind) {
                            Some(FileType::Symlink) => Reason::Changed.into(),
                            Some(FileType::Directory)
                                if cause.kind() == ErrorKind::NotADirectory =>
                            {
                                Reason::Changed.into()
                            }
                            Some(FileType::Directory) | None => failed(cause),
                            Some(_) => self.file_in_the_way(key, &path).into(),
                        },
                    );
                }
            };
        }
        Ok(Some(folder))
    }

    fn file_in_the_way(&self, key: &Key, file: &Path) -> Error {
        let (shown, file) = (self.roots.shown(key), self.roots.shown_path(file));
        let message = format!("File {shown} cannot exist: {file} is not a folder. Check the path.");
        Error::NotFound(Detail::about(shown, message))
    }
}
