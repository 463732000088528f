//! `Disk`, the access to the files under a set of roots. Its methods are spread over the modules of
//! `fs` and `commit`.

use std::path::Path;

use super::exclude::Excluded;
use super::folder_sync::FolderSyncs;
use super::ignored::IgnoreRules;
use super::{Key, Links, Roots};
use crate::sys::Io;

pub(crate) struct Disk {
    pub roots: Roots,
    pub io: Io,
    pub links: Links,
    pub max_file_bytes: usize,
    pub folder_syncs: FolderSyncs,
    excluded: Excluded,
    ignore_rules: IgnoreRules,
}

impl Disk {
    pub fn new(roots: Roots, io: Io, links: Links, max_file_bytes: usize) -> Self {
        let (folder_syncs, excluded, ignore_rules) = Default::default();
        Self { roots, io, links, max_file_bytes, folder_syncs, excluded, ignore_rules }
    }

    /// Makes git ignore fileward's files. Call this before creating one beside `path`.
    pub fn hide_from_git(&self, path: &Path) {
        self.excluded.add(&self.io, path);
    }

    /// Whether git's ignore rules cover the file.
    pub fn is_ignored(&self, key: &Key) -> bool {
        self.ignores(key.path(), false)
    }

    /// Like [`Self::is_ignored`], for any path in the roots.
    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        self.ignore_rules.cover(&self.roots, path, is_folder)
    }
}
