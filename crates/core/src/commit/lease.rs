//! A lease: a lock that no process holds, and that ends by itself.
//!
//! A lease is a lock's marker that its owner has left behind on purpose, with an end time written
//! in it. So leases cost nothing to a call that meets no marker.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::lockfile::{self, Owner};
use super::locks::FileLocks;
use crate::fs::{Disk, Key, Sibling};
use crate::stamp::now;
use crate::sys::Io;

/// Long enough for a busy host to write a file, and short enough for others to sit out.
pub(crate) const LEASE_MICROS: u64 = 5_000_000;
/// A waiter locks a marker for a moment to look at it, so its removal may take a few tries.
const TRIES: usize = 50;

/// What the marker of a lease says.
pub(super) struct Lease {
    pub id: u64,
    ends: u64,
}

impl Lease {
    pub fn read(io: &Io, marker: &File) -> Option<Self> {
        let text = String::from_utf8(io.read(marker, 64, 64).ok()?).ok()?;
        let (id, ends) = text.strip_prefix("lease ")?.split_once(' ')?;
        Some(Self { id: id.parse().ok()?, ends: ends.parse().ok()? })
    }

    /// Whether the lease is still in force. A clock that was set back must not extend it.
    pub fn lasts(&self) -> bool {
        self.ends.checked_sub(now()).is_some_and(|left| left <= LEASE_MICROS)
    }
}

impl FileLocks {
    /// The folders that were made for the markers of new files.
    pub fn made_folders(&self) -> Vec<PathBuf> {
        self.made.paths().map(PathBuf::from).collect()
    }

    /// Turns these locks into the lease `id`.
    pub fn into_lease(mut self, id: u64) -> io::Result<()> {
        let text = format!("lease {id} {}", now() + LEASE_MICROS);
        for (marker, _) in &self.markers {
            self.disk.io.write_at(marker, text.as_bytes(), 0)?;
        }
        self.files.iter().for_each(|file| file.path.folder.unlock_names());
        self.abandon();
        Ok(())
    }
}

impl Disk {
    /// The id of the lease that has the file, if one has.
    pub fn lease_on(&self, key: &Key) -> Option<u64> {
        let path = self.open_path(key, None).ok()??;
        let marker = path.folder.open(&path.sibling(Sibling::Lock(0))).ok()??;
        Lease::read(&self.io, &marker).filter(Lease::lasts).map(|it| it.id)
    }

    /// Removes the marker beside `key` if it is that of the lease `id`. If this fails, the lease
    /// still ends by itself.
    pub fn end_lease(&self, key: &Key, id: u64) {
        let Ok(Some(path)) = self.open_path(key, None) else { return };
        let name = path.sibling(Sibling::Lock(0));
        let is_ours = |marker: &File| Lease::read(&self.io, marker).is_some_and(|it| it.id == id);
        for _ in 0..TRIES {
            match lockfile::inspect(&path.folder, &name) {
                Ok(Owner::Dead(marker)) if is_ours(&marker) => drop(path.folder.remove(&name)),
                Ok(Owner::Live) => {
                    std::thread::sleep(Duration::from_micros(100));
                    continue;
                }
                _ => {}
            }
            return;
        }
    }
}
