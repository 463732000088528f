//! The token that proves a call was made inside a lock, in this process or in a child process.
//!
//! A token only names its locks. Whether one still lasts, and whether it holds a file, is read from
//! the markers each time, so a token that is kept too long opens nothing.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::journal::StoredPath;
use crate::api::{Detail, Error, Result};
use crate::fs::{Disk, Failure, Key, OpenPath, Reason, Sibling};
use crate::hash::Hash;
use crate::sys::{self, Folder};

/// A token has to fit into an environment variable.
const MAX_UNMARKED: usize = 2000;

/// Names a lock, and the locks that it was taken in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockToken {
    /// The session that took the outermost lock, which records all that changes under it.
    pub(crate) holder: Option<String>,
    /// When the outermost lock was taken.
    pub(crate) started: u64,
    /// The outermost first. Never empty.
    locks: Vec<LockName>,
    /// The innermost lock's files, sorted. Only the process that holds it knows them.
    #[serde(skip)]
    keys: Option<Arc<[Key]>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LockName {
    /// The id that is written in the lock's markers.
    pub id: u64,
    /// One of its markers.
    pub marker: StoredPath,
    /// Digests of the files that have no marker, because their folders cannot be written.
    pub unmarked: Vec<u64>,
}

pub(super) fn digest(key: &Key) -> u64 {
    Hash::of(sys::path_bytes(key.path())).short()
}

pub(super) fn marker_text(id: u64) -> String {
    format!("{id:016x}")
}

impl LockToken {
    /// The token of a lock that this process has just taken, inside `outer` if there is one.
    pub(super) fn new(
        outer: Option<&Self>,
        mut lock: LockName,
        keys: &[Key],
        holder: Option<&str>,
    ) -> Self {
        lock.unmarked.truncate(MAX_UNMARKED);
        let mut token = outer.cloned().unwrap_or_else(|| Self {
            holder: holder.map(String::from),
            started: crate::stamp::now(),
            locks: Vec::new(),
            keys: None,
        });
        token.locks.push(lock);
        Self { keys: Some(keys.into()), ..token }
    }

    /// Reads a token that a parent process has passed on.
    pub fn parse(text: &str) -> Result<Self> {
        let token = serde_json::from_str(text).ok().filter(|token: &Self| !token.locks.is_empty());
        token.ok_or_else(|| {
            Error::invalid(
                "The lock's token is not one that this fileward gave out. Unset FILEWARD_TURN.",
            )
        })
    }

    /// The token as text, for a child process.
    pub fn to_text(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub(super) fn depth(&self) -> usize {
        self.locks.len()
    }

    pub(super) fn innermost(&self) -> &LockName {
        &self.locks[self.locks.len() - 1]
    }

    /// Returns the token without its inner locks that have ended, or `None` if all have. A script
    /// may have removed a lock's first marker, so the marker beside `key` counts too.
    pub(crate) fn still_held(&self, disk: &Disk, key: &Key) -> Option<Self> {
        let mut token = self.clone();
        while self.keys.is_none() && !token.locks.last()?.lasts(disk) {
            match disk.open_path(key, None) {
                Ok(Some(path)) if token.marks(&path) => break,
                _ => token.locks.pop(),
            };
        }
        Some(token)
    }

    fn marks(&self, path: &OpenPath) -> bool {
        self.innermost().has_marker(&path.folder, path.sibling(Sibling::Lock(self.depth() - 1)))
    }

    /// Refuses a file that this process knows to be outside the lock.
    pub(crate) fn admit(&self, disk: &Disk, key: &Key) -> Result<()> {
        match &self.keys {
            Some(keys) if keys.binary_search(key).is_err() => {
                Err(not_locked(&disk.roots.shown(key)))
            }
            _ => Ok(()),
        }
    }

    /// Checks by its marker that another process's lock holds the file.
    pub(super) fn verify(&self, disk: &Disk, path: &OpenPath) -> Result<(), Failure> {
        let lock = self.innermost();
        if self.keys.is_some() || self.marks(path) {
            return Ok(());
        }
        match lock.lasts(disk) {
            true if lock.unmarked.contains(&digest(&path.key)) => Ok(()),
            true => Err(not_locked(&path.shown).into()),
            false => Err(Reason::Changed.into()),
        }
    }
}

impl LockName {
    fn lasts(&self, disk: &Disk) -> bool {
        let marker = self.marker.to_path();
        let folder = marker.parent().and_then(|folder| disk.io.folder(folder).ok());
        folder.zip(marker.file_name()).is_some_and(|(folder, name)| self.has_marker(&folder, name))
    }

    /// Whether `name` is a marker of this lock, and its holder is alive.
    fn has_marker(&self, folder: &Folder, name: impl AsRef<Path>) -> bool {
        let name = name.as_ref().as_os_str();
        let is_ours = |marker| {
            folder
                .io
                .read(&marker, 32, 32)
                .is_ok_and(|text| text == marker_text(self.id).as_bytes())
                && folder.io.try_lock(&marker, false).is_ok_and(|is_free| !is_free)
        };
        folder.open(name).ok().flatten().is_some_and(is_ours)
            || folder.is_name_locked(name, Some(self.id))
    }
}

fn not_locked(shown: &str) -> Error {
    let message = format!(
        "File {shown} is not held by the lock that this call was made in, and waiting for it could \
         deadlock. Add it to the locked paths, or make the call after the lock has ended."
    );
    Error::InvalidRequest(Detail::about(shown, message))
}
