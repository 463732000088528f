//! Leaves notes on disk that say a session may have made a change which the history lacks.
//!
//! Without such a note, `undo` would mistake an older change for the session's newest. A note is an
//! empty file beside the database, because it is needed exactly when the database cannot be
//! written. If the whole git folder is read-only, as in some sandboxes, the note goes in the root's
//! state folder.

use std::ffi::OsString;
use std::io;

use super::claims::{self, file_name};
use super::lockfile::{self, Owner};
use crate::fs::Disk;
use crate::stamp::now;
use crate::sys::Folder;

const FOLDER: &str = "unrecorded";

/// A note, which is removed when this is dropped. So it stays if the process is killed.
pub(crate) struct Unrecorded(Option<(Folder, OsString)>);

impl Unrecorded {
    /// If the note cannot be written, neither can the history, and the call says so.
    pub fn note(disk: &Disk, session: &str) -> Self {
        let name = OsString::from(format!("{}.{}", file_name(session), now()));
        let create = |(folder, _): (Folder, _)| folder.create(&name, 0o600).map(|_| folder);
        let folder = (disk.store_subfolder(FOLDER).and_then(create))
            .or_else(|_| disk.state_subfolder(FOLDER).and_then(create));
        Self(folder.ok().map(|folder| (folder, name)))
    }

    /// Leaves a permanent note, which replaces the session's earlier notes.
    pub fn keep(disk: &Disk, session: &str) {
        let Some((folder, kept)) = Self::note(disk, session).0.take() else { return };
        let own = file_name(session);
        for name in folder.names().unwrap_or_default() {
            if name.starts_with(&own) && kept > *name {
                let _ = folder.remove(name.as_ref());
            }
        }
    }

    /// Turns the claim of a server that was killed into a note.
    pub fn after_dead_server(disk: &Disk, session: &str) -> io::Result<()> {
        let Some(claims) = disk.existing_store_subfolder(claims::FOLDER)? else { return Ok(()) };
        let name = OsString::from(file_name(session));
        if let Owner::Dead(_lock) = lockfile::inspect(&claims, &name)? {
            Self::keep(disk, session);
            claims.remove(&name)?;
        }
        Ok(())
    }

    /// Returns the latest time at which the session may have made an unrecorded change. This also
    /// removes everyone's notes from before `expiry`, so the result is never earlier than that.
    pub fn latest(disk: &Disk, session: &str, expiry: u64) -> io::Result<u64> {
        let (own, mut latest) = (file_name(session), expiry);
        let folders =
            [disk.existing_store_subfolder(FOLDER)?, disk.existing_state_subfolder(FOLDER)?];
        for folder in folders.into_iter().flatten() {
            for name in folder.names()? {
                let Some((owner, Ok(time))) = name.split_once('.').map(|it| (it.0, it.1.parse()))
                else {
                    continue;
                };
                if owner == own {
                    latest = latest.max(time);
                }
                if time < expiry {
                    folder.remove(name.as_ref())?;
                }
            }
        }
        Ok(latest)
    }
}

impl Drop for Unrecorded {
    fn drop(&mut self) {
        if let Some((folder, name)) = &self.0 {
            let _ = folder.remove(name);
        }
    }
}
