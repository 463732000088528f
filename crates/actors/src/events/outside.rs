//! Keeps an instance's folders watched as they come and go, except those that git ignores.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fileward_core::Engine;
use fileward_core::api::{Error, Result};
use fileward_core::ops::watch::{Entry, Outside, Suspect, Tail};
use tokio::sync::Notify;

use super::inbox::{Inbox, SETTLE};
use super::watcher::Watcher;

pub(super) struct Folders {
    watcher: Arc<Watcher>,
    watched: BTreeSet<PathBuf>,
    inbox: Arc<Inbox>,
    outside: Outside,
}

impl Folders {
    pub fn watch(engine: &Engine, wake: Arc<Notify>) -> Result<Self> {
        let (watcher, inbox) = (Watcher::shared().map_err(failed)?, Arc::new(Inbox::new(wake)));
        let mut folders =
            Self { watcher, watched: BTreeSet::new(), inbox, outside: Outside::default() };
        Outside::roots(engine).iter().try_for_each(|root| folders.scan(engine, root, false))?;
        Ok(folders)
    }

    /// How soon to read again, if paths are waiting to settle.
    pub fn pause(&self) -> Option<Duration> {
        (!self.inbox.is_empty()).then_some(SETTLE / 2)
    }

    /// Returns the new entries of `tail`, and other programs' writes that have settled.
    pub fn read(&mut self, engine: &Engine, tail: &mut Tail, must_look: bool) -> Vec<Entry> {
        // The folders to scan, each with whether its files are new here.
        let (mut scans, mut suspects, mut moved) = (Vec::new(), Vec::new(), Vec::new());
        let mut missed = None;
        if self.inbox.take_overflow() {
            missed = Some("Other programs wrote more than could be followed.".into());
            scans.extend(Outside::roots(engine).iter().map(|root| (root.clone(), false)));
        }
        for (path, reports) in self.inbox.take_settled(|file| Outside::is_held(engine, file)) {
            let is_folder = path.symlink_metadata().is_ok_and(|it| it.is_dir());
            let was_folder = self.watched.contains(&path);
            if was_folder && (reports.was_moved || !is_folder) {
                self.forget(&path, |_| true);
                // If the folder was removed and not moved, its files were reported one by one.
                moved.extend(reports.was_moved.then(|| path.clone()).filter(|_| !reports.is_new));
            }
            if let Some(folder) = path.parent().filter(|_| path.ends_with(".gitignore")) {
                self.forget(folder, |below| below != folder && Outside::skips(engine, below, true));
                scans.push((folder.into(), false));
            }
            if is_folder {
                scans.extend((!Outside::skips(engine, &path, true)).then_some((path, true)));
            } else if path.symlink_metadata().is_ok() || !was_folder && !reports.was_folder {
                suspects.push(Suspect { path, is_new: reports.is_new });
            }
        }
        for (folder, has_new_files) in scans {
            let failure = self.scan(engine, &folder, has_new_files).err();
            missed = failure.map(|error| error.to_string()).or(missed);
        }
        let (mut entries, later) = self.outside.judge(engine, (tail, must_look), suspects, &moved);
        later.into_iter().for_each(|suspect| self.inbox.add(suspect));
        entries.extend(missed.map(Entry::missed_outside));
        entries
    }

    /// Watches each folder before listing it, so that a file is either listed or reported.
    fn scan(&mut self, engine: &Engine, top: &Path, has_new_files: bool) -> Result<()> {
        let mut folders = vec![top.to_owned()];
        while let Some(folder) = folders.pop() {
            self.watched.insert(folder.clone());
            match self.watcher.add(&folder, &self.inbox) {
                Err(error) if is_out_of_reach(&error) => continue,
                added => added.map_err(failed)?,
            }
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let (path, is_folder) =
                    (entry.path(), entry.file_type().is_ok_and(|it| it.is_dir()));
                if is_folder && !Outside::skips(engine, &path, true) {
                    folders.push(path);
                } else if !is_folder && has_new_files {
                    self.inbox.add(Suspect { path, is_new: true });
                }
            }
        }
        Ok(())
    }

    /// Stops watching `top` and the folders below it, if `meant` returns true for them.
    fn forget(&mut self, top: &Path, meant: impl Fn(&Path) -> bool) {
        let below = self.watched.range(top.to_owned()..).take_while(|it| it.starts_with(top));
        for folder in below.filter(|it| meant(it)).cloned().collect::<Vec<_>>() {
            self.watcher.remove(&folder, &self.inbox);
            self.watched.remove(&folder);
        }
    }
}

impl Drop for Folders {
    fn drop(&mut self) {
        self.watched.iter().for_each(|folder| self.watcher.remove(folder, &self.inbox));
    }
}

/// The folder is gone again, or is not this user's to read.
fn is_out_of_reach(error: &notify::Error) -> bool {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    match &error.kind {
        notify::ErrorKind::Io(it) => {
            matches!(it.kind(), NotFound | NotADirectory | PermissionDenied)
        }
        kind => matches!(kind, notify::ErrorKind::PathNotFound),
    }
}

/// Converts a watcher's error. The message names no folder, as a subscriber's policy may hide it.
fn failed(error: notify::Error) -> Error {
    let cause = match error.kind {
        notify::ErrorKind::MaxFilesWatch => {
            "the system's limit on watched folders is reached. Have \
            git ignore the large ones, or raise the limit (fs.inotify.max_user_watches on Linux)"
                .into()
        }
        kind => notify::Error::new(kind).to_string(),
    };
    io::Error::other(format!("Cannot watch for outside writers: {cause}.")).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn running_out_of_watches_names_the_limit_and_no_folder() {
        let error = notify::Error::new(notify::ErrorKind::MaxFilesWatch).add_path("secret".into());
        assert!(!super::is_out_of_reach(&error));
        let message = super::failed(error).to_string();
        assert!(message.contains("max_user_watches") && !message.contains("secret"), "{message}");
    }
}
