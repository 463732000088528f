//! Makes, sets aside and removes the files of one database.
//!
//! SQLite finds a database's log by name, so a new database must never meet the log of an old one
//! that some process still has open. All three steps therefore happen under one lock.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::connection::wait_briefly;
use crate::sys::{Folder, Status, unless};

const NAME: &str = "store.db";
pub(super) const DAMAGED: &str = "damaged.db";
const LOCK: &str = "store.lock";
/// The database comes first: once its name is gone, nobody opens the others.
const ENDINGS: [&str; 4] = ["", "-wal", "-journal", "-shm"];

fn name(stem: &str, ending: &str) -> OsString {
    [stem, ending].concat().into()
}

/// The database in `folder`, and its log.
pub(super) fn written(folder: &Path) -> [PathBuf; 2] {
    ["", "-wal"].map(|ending| folder.join(name(NAME, ending)))
}

pub(super) struct Files {
    folder: Folder,
    pub path: PathBuf,
}

/// The right to change which database has the name. It ends when this is dropped.
pub(super) struct Locked<'a> {
    files: &'a Files,
    _lock: File,
}

impl Files {
    pub fn new((folder, path): (Folder, PathBuf)) -> Self {
        Self { folder, path }
    }

    pub fn database(&self) -> PathBuf {
        self.path.join(NAME)
    }

    pub fn status(&self) -> io::Result<Option<Status>> {
        self.folder.status(NAME.as_ref())
    }

    pub fn lock(&self) -> io::Result<Locked<'_>> {
        unless(ErrorKind::AlreadyExists, self.folder.create(LOCK.as_ref(), 0o600))?;
        // NFS gives an exclusive lock only on a file that is open for writing.
        let (file, mut tries) = (self.folder.open_to_write(LOCK.as_ref())?, 0);
        while !self.folder.io.try_lock(&file, true)? {
            tries += 1;
            if !wait_briefly(tries) {
                return Err(io::Error::new(ErrorKind::TimedOut, "it is being made or moved"));
            }
        }
        Ok(Locked { files: self, _lock: file })
    }

    /// Makes the database's name, and the folder's own, survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        self.folder.sync()?;
        self.folder.io.folder(self.path.parent().unwrap_or(&self.path))?.sync()
    }
}

impl Locked<'_> {
    /// Makes an empty database, unless there is one.
    pub fn create(&self) -> io::Result<()> {
        let folder = &self.files.folder;
        if self.files.status()?.is_none() {
            ENDINGS[1..].iter().try_for_each(|ending| folder.remove(&name(NAME, ending)))?;
            unless(ErrorKind::AlreadyExists, folder.create(NAME.as_ref(), 0o600))?;
            self.files.sync()?;
        }
        Ok(())
    }

    pub fn remove(&self) -> io::Result<()> {
        ENDINGS.iter().try_for_each(|ending| self.files.folder.remove(&name(NAME, ending)))
    }

    /// Renames the database with this device and inode, unless another process has done so. It
    /// replaces the one that was set aside before.
    pub fn set_aside(&self, id: (u64, u64)) -> io::Result<()> {
        let folder = &self.files.folder;
        if folder.leads_to(NAME.as_ref(), id)? {
            ENDINGS.iter().try_for_each(|ending| folder.remove(&name(DAMAGED, ending)))?;
            for ending in ENDINGS {
                let renamed = folder.rename(&name(NAME, ending), &name(DAMAGED, ending));
                unless(ErrorKind::NotFound, renamed)?;
            }
        }
        Ok(())
    }
}

/// Removes a database that was set aside beside `database`, once all in it is past the age limit.
pub(super) fn expire_damaged(database: &Path, age: Duration) {
    let paths = ENDINGS.map(|ending| database.with_file_name(name(DAMAGED, ending)));
    let written = paths.iter().filter_map(|path| path.metadata().ok()?.modified().ok()).max();
    if written.is_some_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age)) {
        paths.iter().for_each(|path| drop(std::fs::remove_file(path)));
    }
}
