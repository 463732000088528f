//! What kind of file system a path is on.

use std::io;
use std::path::Path;

/// Whether only this kernel reaches the files there, so that a shared mapping of one is coherent.
/// An unknown kind counts as remote, which costs speed and nothing else. FUSE may be either.
#[cfg(target_os = "linux")]
pub(crate) fn is_local(path: &Path) -> io::Result<bool> {
    const LOCAL: [u32; 12] = [
        0x0000_EF53, // ext2, ext3 and ext4
        0x5846_5342, // XFS
        0x9123_683E, // Btrfs
        0x2FC1_2FC1, // ZFS
        0xF2F5_2010, // F2FS
        0xCA45_1A4E, // bcachefs
        0x0102_1994, // tmpfs
        0x8584_58F6, // ramfs
        0x794C_7630, // overlayfs
        0x0000_4D44, // FAT
        0x2011_BAB0, // exFAT
        0x7366_746E, // ntfs3
    ];
    Ok(LOCAL.contains(&(rustix::fs::statfs(path)?.f_type as u32)) && !is_9p(path)?)
}

/// `statfs` on 9p gives the kind of the server's file system, so only the list of mounts tells.
#[cfg(target_os = "linux")]
fn is_9p(path: &Path) -> io::Result<bool> {
    let device = rustix::fs::stat(path)?.st_dev;
    // Only a file system without a disk has the major number 0.
    if rustix::fs::major(device) != 0 {
        return Ok(false);
    }
    let device = format!("0:{}", rustix::fs::minor(device));
    let mounts = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    Ok(String::from_utf8_lossy(&mounts)
        .lines()
        .any(|mount| mount.split(' ').nth(2) == Some(&device) && mount.contains(" - 9p ")))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_local(path: &Path) -> io::Result<bool> {
    const MNT_LOCAL: u64 = 0x1000;
    Ok(u64::from(rustix::fs::statfs(path)?.f_flags) & MNT_LOCAL != 0)
}
