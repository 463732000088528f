//! git's own lock on the index, held for the whole of a commit as `git commit PATH` holds it.
//!
//! `index.lock` is created as a hard link of our own locked file, which records the HEAD that the
//! commit started from. So if a process is killed, the next commit can tell that the lock is ours
//! and not git's, and can finish updating the index.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::command::Git;
use super::objects::differences;
use crate::api::{Error, Result};
use crate::fs::Disk;
use crate::sys::{Status, unless};

/// Keeps every other commit, and every other writer of the index, out until it is dropped.
pub(crate) struct IndexLock {
    /// A folder for scratch files. They are removed when the lock is dropped.
    pub folder: PathBuf,
    pub index: PathBuf,
    _own: File,
}

impl IndexLock {
    /// Returns `None` if another process holds the lock.
    pub fn try_take(git: &Git, disk: &Disk) -> Result<Option<Self>> {
        let failed =
            |cause: io::Error| Error::system("lock", git.folder.join("index").display(), cause);
        let (_, folder) = disk.store_subfolder("commit").map_err(failed)?;
        let (ours, theirs) = (folder.join("lock"), git.folder.join("index.lock"));
        let own =
            File::options().write(true).create(true).truncate(false).open(&ours).map_err(failed)?;
        if !disk.io.try_lock(&own, true).map_err(failed)? {
            return Ok(None);
        }
        let [ours_id, theirs_id] =
            [&ours, &theirs].map(|path| Status::of(path).ok().map(|it| it.id));
        let is_abandoned = ours_id == theirs_id;
        // On a file system without hard links the lock is a plain file, as git's own is.
        let link =
            || fs::hard_link(&ours, &theirs).or_else(|_| File::create_new(&theirs).map(drop));
        if !is_abandoned && unless(ErrorKind::AlreadyExists, link()).map_err(failed)?.is_none() {
            return Ok(None);
        }
        let lock = Self { index: git.folder.join("index"), folder, _own: own };
        lock.clear();
        if let Some(start) = fs::read_to_string(&ours).ok().filter(|it| !it.is_empty()) {
            // This fails if that commit no longer exists, and then the index needs no repair.
            let _ = lock.catch_up(git, &start);
        }
        lock.note_start("")?;
        Ok(Some(lock))
    }

    /// Records the commit or tree that HEAD is about to leave, so that the index can be repaired
    /// after a crash. An empty `start` clears the record.
    pub(super) fn note_start(&self, start: &str) -> Result<()> {
        Ok(fs::write(self.folder.join("lock"), start)?)
    }

    /// Copies HEAD's changes since `start` into the index, except at paths with staged changes.
    pub(super) fn catch_up(&self, git: &Git, start: &str) -> Result<()> {
        let gained =
            differences(&git.command(&["diff-tree", "-z", "-r", start, "HEAD", "--"]).run(b"")?)
                .unwrap_or_default();
        let staged =
            differences(&git.command(&["diff-index", "-z", "--cached", start, "--"]).run(b"")?)
                .unwrap_or_default();
        let updates = gained.iter().filter(|(path, _)| !staged.contains_key(*path));
        let next = self.copy_of_index("next")?;
        git.set_entries(
            &next,
            updates.map(|(path, [_, new])| (&path[..], new.as_ref())),
            start.len(),
        )?;
        Ok(fs::rename(next, &self.index)?)
    }

    /// Makes a scratch copy of the index. A hard link is enough, because git always replaces an
    /// index and never writes into it.
    pub(super) fn copy_of_index(&self, name: &str) -> Result<PathBuf> {
        let copy = self.folder.join(name);
        link_index(&self.index, &copy)?;
        Ok(copy)
    }

    fn clear(&self) {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name() != "lock")
            .for_each(|it| drop(fs::remove_file(it.path())));
    }
}

/// Makes `copy` a snapshot of the index. If there is no index, `copy` is removed.
pub(crate) fn link_index(index: &Path, copy: &Path) -> io::Result<()> {
    unless(ErrorKind::NotFound, fs::remove_file(copy))?;
    let copied = fs::hard_link(index, copy).or_else(|_| {
        // The copy must keep its time, as git only trusts entries that are older than the index.
        let modified = index.metadata()?.modified()?;
        fs::copy(index, copy)?;
        File::options().write(true).open(copy)?.set_modified(modified)
    });
    unless(ErrorKind::NotFound, copied).map(drop)
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        self.clear();
        let _ = fs::remove_file(self.index.with_extension("lock"));
    }
}
