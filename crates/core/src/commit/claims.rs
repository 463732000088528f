//! Keeps other servers off the session names that this one is using.
//!
//! Each claimed name is a lock file in the store's folder. All of one server's lock files are hard
//! links of one locked file, so that any number of names need only one descriptor.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::lockfile;
use crate::fs::Disk;
use crate::sys::{Folder, unless};

pub(super) const FOLDER: &str = "sessions";
/// A dead server's file looks alive for the moment in which another process clears it.
const TRIES: usize = 3;

/// The session names that this process has claimed, keyed by their lock files' names.
#[derive(Clone, Default)]
pub(crate) struct Claims(Arc<Mutex<HashMap<OsString, Name>>>);

/// A locked file, with its device and inode.
type Lock = Arc<(File, (u64, u64))>;

struct Name {
    lock: Lock,
    /// A closed session lives on until its calls are answered, and may be opened again by then.
    claims: usize,
}

/// One session's claim on its name, which ends when this is dropped.
pub(crate) struct Claim {
    claims: Claims,
    disk: Arc<Disk>,
    name: OsString,
}

/// A file name for a session. It is a hash, because a session's name may hold any characters.
pub(super) fn file_name(session: &str) -> String {
    blake3::hash(session.as_bytes()).to_hex()[..32].into()
}

impl Claims {
    /// Whether a live server has the name.
    pub fn is_claimed(disk: &Disk, session: &str) -> bool {
        let Ok(Some(folder)) = disk.existing_store_subfolder(FOLDER) else { return false };
        matches!(lockfile::inspect(&folder, file_name(session).as_ref()), Ok(lockfile::Owner::Live))
    }

    /// `None` if another server has the name.
    pub fn claim(&self, disk: &Arc<Disk>, session: &str) -> io::Result<Option<Claim>> {
        let (mut names, name) = (self.0.lock(), OsString::from(file_name(session)));
        if !names.contains_key(&name) {
            let (folder, _) = disk.store_subfolder(FOLDER)?;
            let Some(lock) = lock(&folder, &name, names.iter().next())? else { return Ok(None) };
            names.insert(name.clone(), Name { lock, claims: 0 });
        }
        names.entry(name.clone()).and_modify(|name| name.claims += 1);
        Ok(Some(Claim { claims: self.clone(), disk: disk.clone(), name }))
    }
}

fn lock(
    folder: &Folder,
    name: &OsString,
    held: Option<(&OsString, &Name)>,
) -> io::Result<Option<Lock>> {
    for _ in 0..TRIES {
        if !lockfile::clear(folder, name)? {
            std::thread::sleep(Duration::from_millis(1));
            continue;
        }
        if let Some((source, Name { lock, .. })) = held
            && folder.leads_to(source, lock.1)?
            && unless(ErrorKind::AlreadyExists, folder.link(name, folder, source))? == Some(true)
        {
            return Ok(Some(lock.clone()));
        }
        if let Some((file, status)) = lockfile::create(folder, name, 0o600)? {
            return Ok(Some(Arc::new((file, status.id))));
        }
    }
    Ok(None)
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut names = self.claims.0.lock();
        let Some(held) = names.get_mut(&self.name) else { return };
        held.claims -= 1;
        if held.claims == 0 {
            if let Ok(Some(folder)) = self.disk.existing_store_subfolder(FOLDER)
                && folder.leads_to(&self.name, held.lock.1).unwrap_or(false)
            {
                let _ = folder.remove(&self.name);
            }
            names.remove(&self.name);
        }
    }
}
