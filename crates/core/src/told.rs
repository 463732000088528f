//! What a session has been told of others' changes, so that it is told nothing twice.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;

use serde::{Deserialize, Serialize};

use crate::hash::Hash;
use crate::text::names::Name;

/// Beyond these limits the oldest entries are forgotten. At worst, a notice is then repeated or a
/// removed name is missed.
const MAX_REMOVED: usize = 256;
const MAX_FILES: usize = 32;
const MAX_SHOWN: usize = 64;

/// What one session has been told. A lasting session stores this as JSON, and starts afresh if that
/// cannot be read.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Told {
    /// The id of the newest change that has been considered for a notice.
    pub newest: Option<u64>,
    /// The names that others have removed from files that the session has read.
    pub removed: VecDeque<Removal>,
    /// The files that the session's changes were merged into, the latest last.
    files: VecDeque<MergedFile>,
    /// When the session's view of each file was last fresh, keyed by the hash of the path. The
    /// stamps have this too, but their actor cannot be asked in the middle of a batch.
    #[serde(skip)]
    reads: HashMap<u64, u64, foldhash::fast::FixedState>,
    /// How many changes have been considered since this was last stored.
    #[serde(skip)]
    pub passed: usize,
    #[serde(skip)]
    pub is_unsaved: bool,
    /// Whether this came from the store, which may then have stamps that other processes made.
    #[serde(skip)]
    pub was_stored: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Removal {
    pub name: Name,
    pub path: Vec<u8>,
    pub by: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MergedFile {
    path: u64,
    /// The hash that the session's last call left in the file, and when.
    left: (Hash, u64),
    /// Digests of the changes that the session has been shown.
    shown: VecDeque<u64>,
}

fn push_bounded<T>(list: &mut VecDeque<T>, item: T, max: usize) {
    list.drain(..(list.len() + 1).saturating_sub(max));
    list.push_back(item);
}

impl Told {
    pub fn set_read(&mut self, path: &[u8], time: Option<u64>) {
        let path = self.reads.hasher().hash_one(path);
        match time {
            Some(time) => self.reads.insert(path, time),
            None => self.reads.remove(&path),
        };
    }

    pub fn read_at(&self, path: &[u8]) -> Option<u64> {
        self.reads.get(&self.reads.hasher().hash_one(path)).copied()
    }

    pub fn has_reads(&self) -> bool {
        !self.reads.is_empty()
    }

    /// Runs `tell` on a copy, so that what it tells does not count as told.
    pub fn rehearse<T>(&mut self, tell: impl FnOnce(&mut Self) -> T) -> T {
        // The reads may be many, and telling does not change them.
        let reads = std::mem::take(&mut self.reads);
        let mut copy = Self { reads, ..self.clone() };
        let result = tell(&mut copy);
        self.reads = copy.reads;
        result
    }

    pub fn note_removed(&mut self, removal: Removal) {
        self.removed.retain(|earlier| earlier.name != removal.name || earlier.path != removal.path);
        push_bounded(&mut self.removed, removal, MAX_REMOVED);
        self.is_unsaved = true;
    }

    /// What the session's last merge left in the file and when, and what it has been shown.
    pub fn of_file(&self, path: &[u8]) -> (Option<(Hash, u64)>, VecDeque<u64>) {
        let path = Hash::of(path).short();
        let file = self.files.iter().find(|file| file.path == path);
        file.map(|file| (Some(file.left), file.shown.clone())).unwrap_or_default()
    }

    pub fn merged_into(&mut self, path: &[u8], left: (Hash, u64)) -> &mut MergedFile {
        let path = Hash::of(path).short();
        let earlier = self.files.iter().position(|file| file.path == path);
        let shown = earlier.and_then(|index| self.files.remove(index)).map(|file| file.shown);
        push_bounded(
            &mut self.files,
            MergedFile { path, left, shown: shown.unwrap_or_default() },
            MAX_FILES,
        );
        self.is_unsaved = true;
        self.files.back_mut().expect("it was just added")
    }
}

impl MergedFile {
    /// Notes that a change is shown, and says whether that is the first time.
    pub fn show(&mut self, digest: u64) -> bool {
        let is_new = !self.shown.contains(&digest);
        is_new.then(|| push_bounded(&mut self.shown, digest, MAX_SHOWN));
        is_new
    }
}
