//! git's own lock on the index, held for the whole of a commit as `git commit PATH` holds it.
//!
//! `index.lock` is made as a hard link of a locked file of ours, which has the HEAD that the commit
//! started from. So the lock of a killed process can be told from git's, and its work finished.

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
    /// Where its holder may keep files.
    pub folder: PathBuf,
    pub index: PathBuf,
    _own: File,
}

impl IndexLock {
    /// `None` if another process has it.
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
        // Some file systems have no hard links. There the lock is as git's own.
        let link =
            || fs::hard_link(&ours, &theirs).or_else(|_| File::create_new(&theirs).map(drop));
        if !is_abandoned && unless(ErrorKind::AlreadyExists, link()).map_err(failed)?.is_none() {
            return Ok(None);
        }
        let lock = Self { index: git.folder.join("index"), folder, _own: own };
        lock.clear();
        if let Some(start) = fs::read_to_string(&ours).ok().filter(|it| !it.is_empty()) {
            // If that commit is gone by now, so is any reason to mend the index.
            let _ = lock.catch_up(git, &start);
        }
        lock.note_start("")?;
        Ok(Some(lock))
    }

    /// Notes that HEAD may move on from this commit or tree before the index does. `""` ends that.
    pub(super) fn note_start(&self, start: &str) -> Result<()> {
        Ok(fs::write(self.folder.join("lock"), start)?)
    }

    /// Gives the index what HEAD has gained since `start`, where nothing else is staged.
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

    /// A second name for the index. git never writes into one, but replaces it.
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

/// Makes `copy` what the index is now, or removes it if there is no index.
pub(crate) fn link_index(index: &Path, copy: &Path) -> io::Result<()> {
    unless(ErrorKind::NotFound, fs::remove_file(copy))?;
    let copied = fs::hard_link(index, copy).or_else(|_| {
        // git trusts an entry's status only if that is older than the index.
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
