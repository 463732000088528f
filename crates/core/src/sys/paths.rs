//! Paths as bytes, and as the file system spells them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub(crate) fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(crate) fn path_from(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Whether every folder is taken to fold names. APFS folds Unicode form even where it keeps case.
pub(crate) const ALWAYS_FOLDS: bool = cfg!(target_os = "macos");

/// The last name of `path` as it is stored, where the system tells that without a listing.
pub(crate) fn stored_name(path: &Path) -> Option<OsString> {
    if !cfg!(target_os = "macos") || path.is_symlink() {
        return None;
    }
    Some(path.canonicalize().ok()?.file_name()?.into())
}

/// Whether a folder has the attribute `F`, if its file system has such attributes.
#[cfg(target_os = "linux")]
pub(crate) fn has_casefold_flag(folder: &Path) -> Option<bool> {
    use rustix::fs::{Mode, OFlags, ioctl_getflags, open};
    const FS_CASEFOLD_FL: u32 = 0x4000_0000;
    let folder = open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    Some(ioctl_getflags(folder).ok()?.bits() & FS_CASEFOLD_FL != 0)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn has_casefold_flag(_: &Path) -> Option<bool> {
    None
}
