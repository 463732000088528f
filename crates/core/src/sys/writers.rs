//! Finds programs that have a file open for writing, and swaps names so that none loses a write.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};

use rustix::fs::{self, OFlags, RenameFlags};
use rustix::io::Errno;

use super::io::{Folder, Io, Step};

/// What the system says about a file's writers.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) enum Writers<'a> {
    /// Some process has it open for writing.
    Some,
    None(ReadLease<'a>),
    /// This system, this file system or this user cannot find out.
    Unknown,
}

/// A Linux read lease. Until it is dropped, a program that opens the file for writing waits in
/// `open`.
pub(crate) struct ReadLease<'a>(#[cfg_attr(not(target_os = "linux"), allow(dead_code))] &'a File);

impl Writers<'_> {
    /// Whether a program has `file` open for writing at this moment.
    pub fn exist(file: &File) -> bool {
        matches!(Writers::look(file), Writers::Some)
    }

    /// Whether a program has the file open for writing, or is held up on its way there.
    pub fn any(&self) -> bool {
        match self {
            Self::Some => true,
            Self::None(lease) => lease.is_broken(),
            Self::Unknown => false,
        }
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "rustix has no leases")]
mod system {
    use std::os::fd::AsRawFd;

    use super::*;

    /// libc lacks it.
    const F_SETSIG: i32 = 10;
    /// The file system types of CIFS and SMB2. They refuse a lease as if there were a writer,
    /// whenever their server has granted none.
    const REMOTE: [u32; 2] = [0xFF53_4D42, 0xFE53_4D42];

    fn fcntl(file: &File, command: i32, argument: i32) -> io::Result<i32> {
        // SAFETY: the descriptor is open, and each command here takes an integer.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
            -1 => Err(io::Error::last_os_error()),
            result => Ok(result),
        }
    }

    impl<'a> Writers<'a> {
        /// Checks for writers, and holds up new ones for as long as the result is kept. `file` must
        /// be open for reading only.
        pub fn of(file: &'a File) -> Self {
            let writers = Self::look(file);
            if let Self::None(_) = writers {
                // From here on, a broken lease sends no signal at all.
                let _ = fcntl(file, libc::F_SETOWN, 0);
            }
            writers
        }

        pub(super) fn look(file: &'a File) -> Self {
            // NFS 4 may grant a lease, but our own rename would then wait for it to time out.
            if crate::sys::status::is_nfs(file) {
                return Self::Unknown;
            }
            // A broken lease sends SIGIO, which ends a process. SIGURG does nothing by default.
            match fcntl(file, F_SETSIG, libc::SIGURG)
                .and_then(|_| fcntl(file, libc::F_SETLEASE, libc::F_RDLCK))
            {
                Ok(_) => Self::None(ReadLease(file)),
                Err(error)
                    if error.kind() == io::ErrorKind::WouldBlock
                        && fs::fstatfs(file)
                            .is_ok_and(|it| !REMOTE.contains(&(it.f_type as u32))) =>
                {
                    Self::Some
                }
                Err(_) => Self::Unknown,
            }
        }
    }

    impl ReadLease<'_> {
        pub(super) fn is_broken(&self) -> bool {
            fcntl(self.0, libc::F_GETLEASE, 0).is_ok_and(|kind| kind != libc::F_RDLCK)
        }
    }

    impl Drop for ReadLease<'_> {
        fn drop(&mut self) {
            let _ = fcntl(self.0, libc::F_SETLEASE, libc::F_UNLCK);
        }
    }

    pub fn start_write_back(file: &File) {
        // SAFETY: the descriptor is open, and the other arguments are integers.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::*;

    impl<'a> Writers<'a> {
        pub fn of(file: &'a File) -> Self {
            Self::look(file)
        }

        pub(super) fn look(_: &'a File) -> Self {
            Self::Unknown
        }
    }

    impl ReadLease<'_> {
        pub(super) fn is_broken(&self) -> bool {
            false
        }
    }

    pub fn start_write_back(_: &File) {}
}

impl Io {
    /// Starts writing the file to disk when syncs are off, so that a power cut does not leave it
    /// empty. ext4 does this by itself for a file that is renamed over another, but not for an
    /// exchange.
    pub fn start_write_back(&self, file: &File) {
        if !self.sync {
            system::start_write_back(file);
        }
    }
}

impl Folder {
    /// Lets two names trade their files in one step. False where the file system cannot.
    ///
    /// A watcher sees `first` leave and then arrive, and `second` the other way round.
    pub fn exchange(&self, first: &OsStr, second: &OsStr) -> io::Result<bool> {
        self.io.call(Step::Rename, &self.file, || {
            match fs::renameat_with(&self.file, first, &self.file, second, RenameFlags::EXCHANGE) {
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
                other => other.map(|()| true),
            }
        })
    }

    /// Adds to the end of a file as a shell's `>>` does.
    pub fn append(&self, name: &OsStr, bytes: &[u8]) -> io::Result<()> {
        let file = self.open_to_write(name)?;
        fs::fcntl_setfl(&file, OFlags::APPEND)?;
        self.io.call(Step::Write, &file, || (&file).write_all(bytes))?;
        self.io.sync(&file)
    }
}
