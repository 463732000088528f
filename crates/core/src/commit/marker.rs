//! What a call does when it meets the marker of a lock or a transaction beside its file.

use super::attempt::Attempt;
use super::journal::Pointer;
use super::lease::Lease;
use super::lockfile::{self, Owner};
use super::name_locks;
use crate::fs::{Disk, Failure, Key, OpenPath, Opened, Reason, Sibling};
use crate::sys::is_denied;

/// What a call found under a marker's name.
#[derive(PartialEq)]
pub(crate) enum Met {
    Nothing,
    /// The marker of a dead owner. It has now been removed, and any transaction of it recovered.
    Remains,
}

impl Disk {
    /// Opens a file for reading. A reader delays nobody and creates nothing beside the file. It
    /// does wait for a transaction or a lock, and it recovers an interrupted transaction.
    pub fn open_to_read(
        &self,
        key: &Key,
        attempt: &mut Attempt,
    ) -> Result<Option<Opened>, Failure> {
        let Some(path) = self.open_path(key, None)? else { return Ok(None) };
        let opened = self.open(&path)?;
        self.pass_markers(&path, attempt)?;
        // A writer in place may have no marker beside this name, but it has the file's own lock.
        if let Some(opened) = &opened
            && let Some(file) = opened.file()
            && (opened.status.links > 1 || !path.folder.is_writable())
        {
            if !self.io.try_lock(file, false).map_err(path.failed("lock"))?
                && !attempt.is_under_lock()
            {
                return Err(Reason::InUse.into());
            }
            if let Some(journal) = self.journal_that_rewrites(&[opened.status.id])? {
                let _ = file.unlock();
                self.recover(&journal, attempt)?;
                return Err(Reason::Recovery.into());
            }
        }
        Ok(opened)
    }

    /// Runs before each try at a lock, and makes the call wait for processes that came earlier. A
    /// call inside a lock only has its token checked, because those processes may be waiting for
    /// that lock.
    pub(crate) fn line_up(&self, path: &OpenPath, attempt: &mut Attempt) -> Result<(), Failure> {
        self.hide_from_git(path.key.path());
        match &attempt.token {
            Some(token) => token.verify(self, path),
            None => Ok(attempt.waiter.check(path)?),
        }
    }

    /// Lets a call go on only if nobody else's marker is beside its file. A recovery may change the
    /// file, so the call starts again after one.
    pub(crate) fn pass_markers(
        &self,
        path: &OpenPath,
        attempt: &mut Attempt,
    ) -> Result<(), Failure> {
        self.pass_locks(path, attempt)?;
        match self.meet_marker(path, Sibling::Transaction, attempt)? {
            Met::Nothing => Ok(()),
            Met::Remains => Err(Reason::Recovery.into()),
        }
    }

    /// Passes the locks that the call was made in, and waits for any other.
    pub(crate) fn pass_locks(&self, path: &OpenPath, attempt: &mut Attempt) -> Result<(), Failure> {
        attempt.token.iter().try_for_each(|token| token.verify(self, path))?;
        self.meet_marker(path, Sibling::Lock(attempt.depth()), attempt).map(drop)
    }

    /// Asks for a retry if the marker has a live owner or is a lease. If its owner is dead, this
    /// recovers the transaction that it names and removes it.
    pub(crate) fn meet_marker(
        &self,
        path: &OpenPath,
        kind: Sibling,
        attempt: &mut Attempt,
    ) -> Result<Met, Failure> {
        let (name, failed) = (path.sibling(kind), path.failed("lock"));
        let owner = lockfile::inspect(&path.folder, &name).map_err(&failed)?;
        // `git stash -u` removes a marker, and `git stash pop` leaves a copy that looks dead.
        if matches!(kind, Sibling::Lock(depth) if name_locks::is_held(path, depth)) {
            return Err(Reason::Locked.into());
        }
        let marker = match owner {
            Owner::Nobody => return Ok(Met::Nothing),
            Owner::Live if kind == Sibling::Transaction => return Err(Reason::InUse.into()),
            Owner::Live => return Err(Reason::Locked.into()),
            Owner::Dead(marker) => marker,
        };
        if let Sibling::Lock(depth) = kind {
            match Lease::read(&self.io, &marker).filter(Lease::lasts) {
                Some(lease) if attempt.lease == Some(lease.id) => return Ok(Met::Nothing),
                Some(_) => return Err(Reason::Locked.into()),
                None => {}
            }
            // A lock that was taken inside this one may have outlived it.
            self.meet_marker(path, Sibling::Lock(depth + 1), attempt)?;
        } else if let Some(pointer) = Pointer::read(&self.io, &marker).map_err(&failed)?
            && let Some(journal) = self.find_journal(path, &pointer)?
        {
            self.recover(&journal, attempt)?;
        }
        // The recovery may have removed the marker, and a new owner may have the name by now.
        let id = self.io.status(&marker).map_err(&failed)?.id;
        if !path.folder.leads_to(&name, id).map_err(&failed)? {
            return Ok(Met::Remains);
        }
        match path.remove_marker(kind) {
            Ok(()) => Ok(Met::Remains),
            // The marker no longer means anything, so a user who may not remove it can ignore it.
            Err(error) if is_denied(&error) => Ok(Met::Nothing),
            Err(error) => Err(failed(error)),
        }
    }
}
