//! The one name by which the queues, the locks and the stamps know a file.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The canonical path of a file inside the roots, whether or not it exists. Only resolving a
/// path makes one.
#[derive(Clone, Debug)]
pub struct Key {
    path: Arc<OsStr>,
    pub(super) spelling: Spelling,
}

/// How the file system treated other spellings of a key's name when the key was resolved. A file
/// system *folds* names if it ignores letter case or Unicode form.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Spelling {
    /// Other spellings are other files.
    Distinct,
    /// Other spellings are the same file, and it is stored under this spelling.
    Stored,
    /// The file does not exist yet. All its spellings have this folded key in common.
    Missing(Arc<Key>),
    /// Other spellings are the same file, but it counts as missing unless it is stored under this
    /// one.
    Literal,
}

impl Key {
    pub(super) fn new(path: PathBuf, spelling: Spelling) -> Self {
        Self { path: path.into_os_string().into(), spelling }
    }

    /// The absolute path.
    pub fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    /// Whether other spellings of its name lead to the same file.
    pub(crate) fn is_folded(&self) -> bool {
        self.spelling != Spelling::Distinct
    }

    /// For a file that is not made yet, what it has in common with its other spellings.
    pub(crate) fn folded(&self) -> Option<&Self> {
        if let Spelling::Missing(folded) = &self.spelling { Some(folded) } else { None }
    }

    /// The queues that a call on this file waits in.
    pub(crate) fn queues(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.folded())
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

impl Eq for Key {}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.path.cmp(&other.path)
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}
