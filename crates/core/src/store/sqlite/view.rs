//! Translates between the paths of a store that several roots share and those of one instance.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;

use crate::fs::{Disk, join_relative};
use crate::sys::path_bytes;

/// The database has paths relative to `base`, and callers have them relative to the first root.
pub(super) struct View {
    pub disk: Arc<Disk>,
    pub base: PathBuf,
}

impl View {
    pub fn to_stored<'a>(&self, path: &'a [u8]) -> Cow<'a, [u8]> {
        let first = self.disk.roots.first();
        if self.base == first {
            return path.into();
        }
        let absolute = join_relative(first, path);
        path_bytes(&pathdiff::diff_paths(&absolute, &self.base).unwrap_or(absolute)).to_vec().into()
    }

    pub fn to_caller(&self, stored: &[u8]) -> Vec<u8> {
        path_bytes(&self.disk.roots.relative(&join_relative(&self.base, stored))).to_vec()
    }

    /// Whether a stored path is inside this instance's roots.
    pub fn shows(&self, stored: &[u8]) -> bool {
        self.disk.roots.split(&join_relative(&self.base, stored)).is_some()
    }
}
