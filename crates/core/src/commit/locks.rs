//! Keeps other processes off several files, by a marker beside each.
//!
//! The markers are hard links of one locked file, so they need few descriptors. They are placed in
//! the order of their keys and kept while waiting. So two sets of locks cannot wait for each other,
//! and a stream of single commits cannot starve one.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::attempt::Attempt;
use super::journal::StoredPath;
use super::lockfile::{self, Owned};
use super::marker::Met;
use super::name_locks::{self, MAX_NAMES};
use super::token::{self, LockName, LockToken};
use super::waiters;
use crate::api::Error;
use crate::fs::{Disk, Failure, Key, Loaded, MadeFolders, OpenPath, Reason, Sibling, Source};
use crate::sys::{Writers, attributes, is_denied, is_mount_point, unless};

/// One of the files of [`FileLocks`].
pub(crate) struct LockedFile {
    pub path: OpenPath,
    /// Whether the file has a marker. It has none if its folder cannot be written.
    pub marked: bool,
    pub loaded: Option<Loaded>,
    /// Whether a call can reach the file without meeting a marker: by another name, or because it
    /// has no marker.
    pub shared: bool,
    /// Whether the commit gives this name its own copy, and leaves the other hard links unchanged.
    pub is_split: bool,
}

/// The locks of a transaction, or of a caller's own lock. Dropping this releases them.
pub(crate) struct FileLocks {
    pub(crate) disk: Arc<Disk>,
    pub kind: Sibling,
    keys: Vec<Key>,
    /// The id that is written in the markers of a caller's lock.
    id: u64,
    pub(crate) files: Vec<LockedFile>,
    /// The locked files behind the markers, each with the index of its first name.
    pub(crate) markers: Vec<(File, usize)>,
    /// Open descriptors that hold the `flock` on each `shared` file itself.
    pins: Vec<File>,
    /// Lock files that replace a marker where the folder cannot be written, and replace a pin where
    /// an outer lock already has it.
    substitutes: Vec<Owned>,
    pub(crate) made: MadeFolders,
}

impl FileLocks {
    /// The locks on `keys`, which are sorted. None of them is taken yet.
    pub fn new(disk: Arc<Disk>, kind: Sibling, keys: Vec<Key>) -> Self {
        let (files, markers, pins, substitutes, made) = Default::default();
        Self {
            disk,
            kind,
            keys,
            id: crate::hash::unique(),
            files,
            markers,
            pins,
            substitutes,
            made,
        }
    }

    /// Locks and loads all files. After a [`Failure::Retry`], call it again.
    pub fn acquire(&mut self, attempt: &mut Attempt) -> Result<Vec<Option<Loaded>>, Failure> {
        // A folder that was opened before a wait may have been moved, even out of the roots.
        let folders = self.files.chunk_by(|a, b| Arc::ptr_eq(&a.path.folder, &b.path.folder));
        if !folders.into_iter().all(|files| self.disk.is_in_place(&files[0].path).unwrap_or(false))
        {
            self.release();
        }
        while self.files.len() < self.keys.len() {
            self.mark_next(attempt)?;
        }
        if let (Sibling::Lock(depth), Some(rest)) = (self.kind, self.files.get(MAX_NAMES..)) {
            for files in rest.chunk_by(|a, b| Arc::ptr_eq(&a.path.folder, &b.path.folder)) {
                name_locks::lock_together(
                    files.iter().filter(|it| it.marked).map(|it| &it.path),
                    depth,
                );
            }
        }
        self.unpin();
        self.load_all(attempt).inspect_err(|_| self.unpin())
    }

    /// Whether any file is locked yet.
    pub fn has_any(&self) -> bool {
        !self.files.is_empty()
    }

    /// Makes the token that lets calls in under these locks, which `holder` has just acquired.
    pub fn token(&mut self, attempt: &Attempt, holder: Option<&str>) -> Result<LockToken, Error> {
        let unmarked = self.files.iter().filter(|file| !file.marked);
        let unmarked: Vec<_> = unmarked.map(|file| token::digest(&file.path.key)).collect();
        let first = &self.files[0].path;
        let mut marker = first.key.path().with_file_name(first.sibling(self.kind));
        if !unmarked.is_empty() {
            let name = format!("fileward-{:016x}", self.id);
            let mut substitute = || {
                let folder = std::env::temp_dir().canonicalize()?;
                marker = folder.join(&name);
                let taken = Owned::take(self.disk.io.folder(&folder)?, (&name).into())?;
                let taken = taken.ok_or(ErrorKind::AlreadyExists)?;
                self.disk.io.write_at(&taken.file, token::marker_text(self.id).as_bytes(), 0)?;
                Ok(taken)
            };
            let substitute = substitute().map_err(|cause| {
                Error::system("make a temporary file to lock", &first.shown, cause)
            })?;
            self.substitutes.push(substitute);
        }
        let name = LockName { id: self.id, marker: StoredPath::new(&marker), unmarked };
        Ok(LockToken::new(attempt.token.as_ref(), name, &self.keys, holder))
    }

    /// Invalidates the token. Asks for a retry while a process that used the token is still at
    /// work.
    pub fn close(&mut self, attempt: &mut Attempt) -> Result<(), Failure> {
        let Sibling::Lock(depth) = self.kind else { return Ok(()) };
        let markers = self.markers.iter().map(|(marker, _)| marker);
        for marker in markers.chain(self.substitutes.iter().map(|substitute| &substitute.file)) {
            marker.set_len(0).map_err(Error::from)?;
        }
        for LockedFile { path, .. } in self.files.iter().take(MAX_NAMES) {
            path.folder.lock_name(&path.sibling(self.kind), None);
            path.folder.unlock_name(&path.sibling(self.kind), self.id);
        }
        for LockedFile { path, .. } in &self.files {
            self.disk.meet_marker(path, Sibling::Lock(depth + 1), attempt)?;
            self.disk.meet_marker(path, Sibling::Transaction, attempt)?;
            if !has_no_commit(path)? {
                return Err(Reason::InUse.into());
            }
        }
        Ok(())
    }

    fn mark_next(&mut self, attempt: &mut Attempt) -> Result<(), Failure> {
        let disk = self.disk.clone();
        let (key, neighbour) =
            (&self.keys[self.files.len()], self.files.last().map(|held| &held.path));
        let path =
            disk.open_path_near(key, neighbour, Some(&mut self.made))?.ok_or(Reason::Changed)?;
        let ends_lease = attempt.lease.is_some() && self.kind == Sibling::Transaction;
        if self.files.is_empty() && !ends_lease || attempt.is_under_lock() {
            disk.line_up(&path, attempt)?;
        }
        let marked = loop {
            match self.mark(&path) {
                Ok(true) => break true,
                Ok(false) if self.files.iter().any(|it| it.path.shares_locks_with(&path)) => {
                    break true;
                }
                Ok(false) if disk.meet_marker(&path, self.kind, attempt)? == Met::Remains => {}
                Ok(false) => {
                    // A session's new lease takes the place of its last one.
                    attempt
                        .lease
                        .iter()
                        .filter(|_| !ends_lease)
                        .for_each(|id| disk.end_lease(&path.key, *id));
                    return Err(Reason::InUse.into());
                }
                Err(error) if is_denied(&error) => {
                    disk.meet_marker(&path, self.kind, attempt)?;
                    break false;
                }
                Err(error) => return Err(path.failed_unless_gone("lock")(error)),
            }
        };
        let rival = match self.kind {
            Sibling::Transaction => disk.pass_locks(&path, attempt),
            _ => (attempt.token.iter().try_for_each(|token| token.verify(&disk, &path)))
                .and_then(|()| self.lock_name(&path, attempt.depth()))
                .and_then(|()| disk.meet_marker(&path, Sibling::Transaction, attempt).map(drop)),
        };
        self.files.push(LockedFile { path, marked, loaded: None, shared: false, is_split: false });
        if rival.is_err() {
            // The other kind of lock may be waiting for this very marker.
            let path = &self.files[self.files.len() - 1].path;
            path.folder.unlock_name(&path.sibling(self.kind), self.id);
            self.unmark_last();
        }
        rival
    }

    /// Backs a lock's marker with a name lock, which `git clean` cannot remove. If someone else has
    /// that name lock, they still hold the file, and only their marker has been removed.
    fn lock_name(&self, path: &OpenPath, depth: usize) -> Result<(), Failure> {
        if self.files.len() < MAX_NAMES {
            path.folder.lock_name(&path.sibling(self.kind), Some(self.id));
        }
        if name_locks::is_held(path, depth) { Err(Reason::Locked.into()) } else { Ok(()) }
    }

    /// Places the marker, or returns false if its name is taken.
    fn mark(&mut self, path: &OpenPath) -> io::Result<bool> {
        let name = path.sibling(self.kind);
        if let Some((_, first)) = self.markers.last() {
            let first = &self.files[*first].path;
            match unless(
                ErrorKind::AlreadyExists,
                path.folder.link(&name, &first.folder, &first.sibling(self.kind)),
            ) {
                Ok(None) => return Ok(false),
                Ok(Some(true)) => return Ok(true),
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        let Some((marker, status)) = lockfile::create(&path.folder, &name, 0o644)? else {
            return Ok(false);
        };
        // Every user must be able to see whether its owner lives, whatever the umask.
        if status.mode & 0o044 != 0o044 {
            let _ = attributes::set_mode(&self.disk.io, &marker, 0o644);
        }
        let label = if self.kind == Sibling::Transaction {
            String::new()
        } else {
            token::marker_text(self.id)
        };
        if let Err(error) = self.disk.io.write_at(&marker, label.as_bytes(), 0) {
            let _ = path.folder.remove(&name);
            return Err(error);
        }
        self.markers.push((marker, self.files.len()));
        Ok(true)
    }

    fn unmark_last(&mut self) {
        if let Some(LockedFile { path, marked: true, .. }) = self.files.pop() {
            // A script under a lock may have removed the marker, and another taken the name.
            let name = path.sibling(self.kind);
            let marker =
                self.markers.last().and_then(|(marker, _)| self.disk.io.status(marker).ok());
            if marker.is_none_or(|marker| path.folder.leads_to(&name, marker.id).unwrap_or(true)) {
                let _ = path.folder.remove(&name);
            }
        }
        self.markers.pop_if(|(_, first)| *first == self.files.len());
    }

    /// Loads all the files, once any single-file commit that began before the markers has ended.
    fn load_all(&mut self, attempt: &mut Attempt) -> Result<Vec<Option<Loaded>>, Failure> {
        let disk = &self.disk;
        let mut pinned = Vec::new();
        for held in &mut self.files {
            let (path, failed) = (&held.path, held.path.failed("lock"));
            let no_commit = has_no_commit(path)?;
            if let Some(token) = attempt.token.as_ref().filter(|_| !held.marked) {
                // The holder has the file's own lock, so calls inside the lock need another one.
                let id = token.innermost().id;
                let name = format!("fileward-{id:016x}-{:016x}", token::digest(&path.key));
                self.substitutes.push(take_substitute(disk, token, name, path)?);
            }
            held.loaded = None;
            let Some(mut opened) = disk.open(path)? else {
                if no_commit { continue } else { return Err(Reason::InUse.into()) }
            };
            if let Some(file) = opened.file() {
                held.shared = opened.status.links > 1 || !held.marked || is_mount_point(file);
                let locked = pinned.contains(&opened.status.id)
                    || lockfile::own_opened(path, &mut opened).map_err(&failed)?;
                // Inside a caller's lock, the holder already has the lock on a shared file.
                if !(locked || attempt.is_under_lock() && held.shared) {
                    return Err(Reason::InUse.into());
                }
                if self.kind == Sibling::Transaction && opened.file().is_some_and(Writers::exist) {
                    return Err(Reason::OpenForWriting.into());
                }
                // The holder may have locked several of the file's names, each with its own
                // markers. Calls inside the lock therefore need one lock for the file as a whole.
                if let Some(token) = &attempt.token
                    && opened.status.links > 1
                    && !pinned.contains(&opened.status.id)
                {
                    let name = Sibling::shared(opened.status.id, token.depth());
                    self.substitutes.push(take_substitute(disk, token, name, path)?);
                }
            }
            held.loaded = Some(disk.load(&path.key, &opened)?);
            if let (true, Source::File(file)) = (held.shared, opened.source) {
                pinned.push(opened.status.id);
                self.pins.push(file);
            }
        }
        if let Some(journal) = disk.journal_that_rewrites(&pinned)? {
            self.pins.clear();
            disk.recover(&journal, attempt)?;
            return Err(Reason::Recovery.into());
        }
        Ok(self.files.iter().map(|held| held.loaded.clone()).collect())
    }

    fn unpin(&mut self) {
        self.pins.clear();
        self.substitutes.clear();
    }

    /// Releases the locks but leaves the markers, so that the next call finds the journal, or a
    /// lock that was taken inside this one.
    pub fn abandon(&mut self) {
        self.files.clear();
        self.markers.clear();
        self.unpin();
    }

    /// Releases everything, so that a new [`Self::acquire`] starts from the beginning.
    pub(crate) fn release(&mut self) {
        self.unpin();
        // A child that is being started has the descriptors too, so closing them is not enough.
        for files in self.files.chunk_by(|a, b| Arc::ptr_eq(&a.path.folder, &b.path.folder)) {
            files[0].path.folder.unlock_names();
        }
        while let Some(LockedFile { path, .. }) = self.files.last() {
            if self.made.paths().any(|made| Some(made) == path.key.path().parent()) {
                // The list of waiters would keep the new folder from being removed. Any waiters
                // recreate it.
                let _ = path.folder.remove(&path.sibling(Sibling::Waiters));
            } else {
                waiters::remove_abandoned_list(path);
            }
            self.unmark_last();
        }
    }
}

/// Takes a lock on `path` that all calls with this `token` look for beside the token's marker.
fn take_substitute(
    disk: &Disk,
    token: &LockToken,
    name: String,
    path: &OpenPath,
) -> Result<Owned, Failure> {
    let folder = disk.io.folder(&token.innermost().marker.to_path().with_file_name("."));
    let taken = folder.and_then(|folder| Owned::take(folder, name.into()));
    Ok(taken.map_err(path.failed("lock"))?.ok_or(Reason::InUse)?)
}

/// Whether no single commit of the file is under way.
fn has_no_commit(path: &OpenPath) -> Result<bool, Failure> {
    match lockfile::clear(&path.folder, &path.sibling(Sibling::Temp)) {
        Err(error) if is_denied(&error) => Ok(true),
        cleared => cleared.map_err(path.failed("lock")),
    }
}

impl Drop for FileLocks {
    fn drop(&mut self) {
        self.release();
    }
}
