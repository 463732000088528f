//! Paths as bytes, and as the file system spells them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(crate) fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn path_from(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Spells a path without links as the file system does, where it ignores case.
pub(crate) fn true_case(path: PathBuf) -> PathBuf {
    if cfg!(target_os = "linux") || path.is_symlink() {
        path
    } else {
        path.canonicalize().unwrap_or(path)
    }
}
