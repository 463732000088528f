//! What the system says about files and about this process.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{FileType, Stat};

/// What `stat` says about a file, in types that are the same everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    /// Device and inode.
    pub id: (u64, u64),
    pub kind: FileType,
    pub mode: u32,
    /// User and group.
    pub owner: (u32, u32),
    pub links: u64,
    pub size: u64,
    pub modified: (i64, i64),
    pub changed: (i64, i64),
}

impl From<Stat> for Status {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn from(stat: Stat) -> Self {
        Self {
            id: (stat.st_dev as u64, stat.st_ino as u64),
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: stat.st_mode as u32,
            owner: (stat.st_uid, stat.st_gid),
            links: stat.st_nlink as u64,
            size: stat.st_size as u64,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}

impl Status {
    /// The status of what `path` names, which may be a link.
    pub fn of(path: &Path) -> std::io::Result<Self> {
        Ok(rustix::fs::lstat(path)?.into())
    }

    /// Whether neither its bytes nor its attributes have changed for this long.
    pub fn is_older_than(&self, age: Duration) -> bool {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(self.changed.0.max(0) as u64);
        changed.elapsed().is_ok_and(|it| it > age)
    }
}

/// The user that this process acts as. Root is 0.
pub(crate) fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The permission bits of an `st_mode`.
pub(crate) fn permissions(mode: u32) -> rustix::fs::Mode {
    rustix::fs::Mode::from_raw_mode((mode & 0o7777) as rustix::fs::RawMode)
}

/// Whether the file is bind-mounted over its name, so that no rename can replace it.
#[cfg(target_os = "linux")]
pub(crate) fn is_mount_point(file: &File) -> bool {
    use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};
    statx(file, c"", AtFlags::EMPTY_PATH, StatxFlags::empty())
        .is_ok_and(|status| status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_mount_point(_: &File) -> bool {
    false
}

#[cfg(target_os = "linux")]
pub(super) fn is_nfs(file: &File) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type == rustix::fs::NFS_SUPER_MAGIC)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn is_nfs(file: &File) -> bool {
    rustix::fs::fstatfs(file)
        .is_ok_and(|system| system.f_fstypename.map(|letter| letter as u8).starts_with(b"nfs"))
}

/// The extended attribute through which a new file inherits its folder's default ACL. On macOS
/// ACLs are not extended attributes, and are not copied.
pub(crate) const INHERITED_ACL: &str = "system.posix_acl_access";
