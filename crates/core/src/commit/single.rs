//! The commit of one file. Its temporary sibling is also its lock, which the rename releases.

use std::fs::File;
use std::io::ErrorKind;

use super::attempt::Attempt;
use super::lockfile;
use super::outcome::Committed;
use crate::fs::{Disk, Failure, Key, Loaded, MadeFolders, OpenPath, Reason, Sibling, Source};
use crate::mode::is_link;
use crate::sys::{self, FileType, Status, Writers, attributes, is_denied, is_mount_point};

/// The outcome of locking one file.
pub(crate) enum Locked {
    Single(Box<SingleLock>),
    /// The file's folder does not exist, and no call would make it.
    NoFolder,
    /// The change needs `FileLocks`, because the file is a symbolic link or because a rename would
    /// lose its hard links or attributes.
    NeedsJournal,
}

/// One file, loaded while other fileward processes are kept out.
pub(crate) struct SingleLock {
    pub path: OpenPath,
    /// The temporary sibling. After the rename it is the new file, which stays locked until the
    /// history has the change.
    temp: File,
    temp_status: Status,
    renamed: bool,
    target: Option<(Option<File>, Loaded)>,
    made: MadeFolders,
}

impl Disk {
    pub fn lock_one(
        &self,
        key: &Key,
        may_create: bool,
        attempt: &mut Attempt,
    ) -> Result<Locked, Failure> {
        let mut made = MadeFolders::default();
        let Some(path) = self.open_path(key, may_create.then_some(&mut made))? else {
            return Ok(Locked::NoFolder);
        };
        // A lease's owner skips the line, because those in the line are waiting for its lease.
        if attempt.lease.is_none() {
            self.line_up(&path, attempt)?;
        }
        let found = self.status(&path)?;
        match found {
            Some(found) if found.kind == FileType::Symlink => return Ok(Locked::NeedsJournal),
            Some(found) if found.links > 1 || ![0, found.owner.0].contains(&sys::user()) => {
                return Ok(Locked::NeedsJournal);
            }
            _ => {}
        }
        // A replacement stays private until it has the original's attributes.
        let mode = if found.is_some() { 0o600 } else { 0o666 };
        let name = path.sibling(Sibling::Temp);
        let created =
            lockfile::create(&path.folder, &name, mode).and_then(|created| match created {
                None if lockfile::clear(&path.folder, &name)? => {
                    lockfile::create(&path.folder, &name, mode)
                }
                created => Ok(created),
            });
        let (temp, temp_status) = match created {
            Ok(created) => created.ok_or(Reason::InUse)?,
            Err(error) if is_denied(&error) && found.is_some() => return Ok(Locked::NeedsJournal),
            Err(error) => return Err(path.failed_unless_gone("lock")(error)),
        };
        let mut lock =
            Box::new(SingleLock { path, temp, temp_status, renamed: false, target: None, made });
        let path = &lock.path;

        let mut opened = match found {
            Some(found) => Some(self.open_found(path, found)?.ok_or(Reason::Changed)?),
            None => None,
        };
        // The file's own lock keeps out those who write it in place, under whatever name.
        if let Some(opened) = &mut opened
            && !lockfile::own_opened(path, opened).map_err(path.failed("lock"))?
            && let Some(file) = opened.file()
        {
            return if attempt.is_under_lock() && is_mount_point(file) {
                Ok(Locked::NeedsJournal)
            } else {
                Err(Reason::InUse.into())
            };
        }
        self.pass_markers(path, attempt)?;
        let Some(opened) = opened else {
            return if self.status(path)?.is_none() {
                Ok(Locked::Single(lock))
            } else {
                Err(Reason::Changed.into())
            };
        };
        if opened.file().is_some_and(Writers::exist) {
            return Err(Reason::OpenForWriting.into());
        }
        let loaded = self.load(key, &opened)?;
        let Source::File(file) = opened.source else { return Err(Reason::Changed.into()) };
        if loaded.status.links > 1
            || is_mount_point(&file)
            || !attributes::adopt(&self.io, &lock.temp, &lock.temp_status, &file, &loaded.status)
                .map_err(path.failed("copy the attributes of"))?
        {
            return Ok(Locked::NeedsJournal);
        }
        lock.target = Some((Some(file), loaded));
        Ok(Locked::Single(lock))
    }
}

impl Disk {
    /// Removes one file that has a transaction's marker. That is a single step, so it needs no
    /// journal. A crash may leave the file as a sibling, which goes with the marker.
    pub(super) fn remove_one(
        &self,
        path: &OpenPath,
        loaded: &Loaded,
    ) -> Result<Committed, Failure> {
        let (folder, failed) = (&path.folder, path.failed_unless_gone("remove"));
        let open = || if is_link(loaded.mode()) { Ok(None) } else { folder.open(path.name()) };
        let mut file = open().map_err(&failed)?;
        if !self.replace(path, &mut file, loaded, None).map_err(&failed)? {
            return Err(Reason::Changed.into());
        }
        Ok(Committed::after_sync(&path.shown, self.folder_syncs.sync(folder)))
    }
}

impl SingleLock {
    pub fn loaded(&self) -> Option<Loaded> {
        self.target.as_ref().map(|(_, loaded)| loaded.clone())
    }

    /// Replaces or creates the file.
    pub fn commit(
        &mut self,
        disk: &Disk,
        bytes: &[u8],
        attempt: &mut Attempt,
    ) -> Result<Committed, Failure> {
        let (path, folder) = (&self.path, &self.path.folder);
        let failed = path.failed("write");
        let temp = path.sibling(Sibling::Temp);
        let mode = self.target.as_ref().map(|(_, loaded)| loaded.mode());

        // A crash from here to the rename leaves the old file, and a sibling that the next
        // commit clears.
        attributes::fill(&disk.io, &self.temp, bytes, mode).map_err(&failed)?;
        if !folder.leads_to(&temp, self.temp_status.id).map_err(&failed)? {
            return Err(Reason::Changed.into());
        }
        let renamed = match &mut self.target {
            None => folder.rename_exclusively(&temp, path.name()),
            Some((file, loaded)) => {
                disk.io.start_write_back(&self.temp);
                disk.replace(path, file, loaded, Some(Sibling::Temp))
            }
        };
        match renamed {
            Ok(true) => self.renamed = true,
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(failed(cause)),
            _ => return Err(Reason::Changed.into()),
        }

        // A crash from here leaves the whole old or the whole new file; after the sync, the new.
        let mut synced = disk.folder_syncs.sync(folder);
        if self.target.is_none() {
            synced = synced.and_then(|()| disk.sync_ancestors(&path.key));
        }
        let late = self
            .target
            .as_ref()
            .and_then(|(file, loaded)| disk.save_late_writes(path, file.as_ref()?, loaded));
        attempt.notices.extend(late);
        Ok(Committed::after_sync(&path.shown, synced))
    }

    /// Ends the lock, and returns the replaced file. Closing that file frees its blocks, which is
    /// slow, so the caller does it after replying.
    pub fn release(mut self: Box<Self>) -> Option<File> {
        self.target.take().filter(|_| self.renamed).and_then(|(file, _)| file)
    }
}

impl Drop for SingleLock {
    fn drop(&mut self) {
        let (folder, temp) = (&self.path.folder, self.path.sibling(Sibling::Temp));
        if !self.renamed && folder.leads_to(&temp, self.temp_status.id).unwrap_or(true) {
            let _ = folder.remove(&temp);
        }
        drop(std::mem::take(&mut self.made));
    }
}
