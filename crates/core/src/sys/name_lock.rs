//! Locks on names that need no lock file, so that removing files cannot end them.
//!
//! Each is a read lock on one byte of the open folder. The name picks a stretch of bytes, and the
//! holder's id picks a byte in that stretch. A lock ends when its descriptor is closed. Only Linux
//! has such locks.

use std::ffi::OsStr;

use super::io::Folder;
use super::paths::path_bytes;

const STRETCH: i64 = 1 << 24;
/// The bytes from here on are for publishing numbers, in ranges called boards. A number is posted
/// as a lock whose start and length each encode 32 of its bits.
const BOARDS: i64 = 1 << 62;
const BOARD: i64 = 1 << 34;

fn start(name: &OsStr) -> i64 {
    let hash = blake3::hash(path_bytes(name.as_ref()));
    (i64::from_le_bytes(hash.as_bytes().as_chunks().0[0]) & i64::MAX >> 1) & !(STRETCH - 1)
}

/// The byte that stands for `name` and `id`. The id `None` has a byte of its own.
fn byte(name: &OsStr, id: Option<u64>) -> i64 {
    start(name) + id.map_or(0, |id| 1 + (id % (STRETCH as u64 - 1)) as i64)
}

enum Command {
    Lock,
    Unlock,
    Test,
}

impl Folder {
    /// Locks `name`, if the file system can. The lock is shared, so call [`Self::is_name_locked`]
    /// to learn whether someone else has it too.
    pub fn lock_name(&self, name: &OsStr, id: Option<u64>) {
        self.range(Command::Lock, byte(name, id), 1);
    }

    pub fn unlock_name(&self, name: &OsStr, id: u64) {
        self.range(Command::Unlock, byte(name, Some(id)), 1);
    }

    /// Ends all locks that were taken through this descriptor.
    pub fn unlock_names(&self) {
        self.range(Command::Unlock, 0, 0);
    }

    /// Whether any name is locked, or any number posted, through another descriptor.
    pub fn has_name_locks(&self) -> bool {
        self.range(Command::Test, 0, 0).is_some()
    }

    /// Whether `name` is locked through another descriptor, by anyone or `by` this id.
    pub fn is_name_locked(&self, name: &OsStr, by: Option<u64>) -> bool {
        self.range(Command::Test, byte(name, by), if by.is_some() { 1 } else { STRETCH }).is_some()
    }

    /// Shows `number` to others for as long as this descriptor's locks last.
    pub fn post(&self, board: usize, number: u64) {
        let start = BOARDS + board as i64 * BOARD + (number >> 32) as i64;
        self.range(Command::Lock, start, i64::from(number as u32) + 1);
    }

    /// One of the numbers that others have posted on `board`.
    pub fn posted(&self, board: usize) -> Option<u64> {
        let first = BOARDS + board as i64 * BOARD;
        let (start, length) = self.range(Command::Test, first, BOARD)?;
        Some(((start - first) as u64) << 32 | (length - 1) as u64)
    }

    /// Locks, unlocks or tests a range. A test returns the start and length of a lock that it
    /// found.
    #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
    #[allow(unsafe_code, reason = "rustix has no locks on open file descriptions")]
    fn range(&self, command: Command, l_start: i64, l_len: i64) -> Option<(i64, i64)> {
        let (command, kind) = match command {
            Command::Lock => (libc::F_OFD_SETLK, libc::F_RDLCK),
            Command::Unlock => (libc::F_OFD_SETLK, libc::F_UNLCK),
            Command::Test => (libc::F_OFD_GETLK, libc::F_WRLCK),
        };
        let mut lock = libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            l_start,
            l_len,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and `lock` outlives the call.
        let result = unsafe {
            libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&self.file), command, &raw mut lock)
        };
        (result == 0 && i32::from(lock.l_type) != libc::F_UNLCK)
            .then_some((lock.l_start, lock.l_len))
    }

    #[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
    fn range(&self, _: Command, _: i64, _: i64) -> Option<(i64, i64)> {
        None
    }
}
