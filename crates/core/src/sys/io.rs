//! Wraps the system calls on files and folders. Every system call of a commit passes through
//! [`Io::call`], where a test can make it fail or note what a power cut at that moment would leave.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, FlockOperation, OFlags, RenameFlags};
use rustix::io::Errno;

use super::status::{Status, is_nfs, permissions, user};

/// The kinds of system call that a commit makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Opens a file or a folder.
    Open,
    /// Reads a file, a link or a status.
    Read,
    /// Tries a lock.
    Lock,
    /// Makes a file, a link or a folder.
    Create,
    /// Copies an owner, a mode or extended attributes.
    Attributes,
    /// Writes to a file or sets its length.
    Write,
    /// Flushes a file or a folder to stable storage.
    Sync,
    /// Renames within a folder.
    Rename,
    /// Removes a name.
    Remove,
}

/// Sees each system call of a commit before it is made. For tests of faults and crashes.
#[cfg(feature = "test-hooks")]
pub trait Probe: Send + Sync {
    /// `on` is the file, or the folder of the name concerned. An error takes the call's place.
    fn before(&self, step: Step, on: std::os::fd::BorrowedFd<'_>) -> io::Result<()>;
}

#[derive(Clone)]
pub(crate) struct Io {
    pub sync: bool,
    #[cfg(feature = "test-hooks")]
    pub probe: Option<std::sync::Arc<dyn Probe>>,
}

impl Io {
    #[cfg_attr(not(feature = "test-hooks"), allow(unused_variables))]
    pub(super) fn call<T, E: Into<io::Error>>(
        &self,
        step: Step,
        on: impl AsFd,
        call: impl FnOnce() -> Result<T, E>,
    ) -> io::Result<T> {
        #[cfg(feature = "test-hooks")]
        if let Some(probe) = &self.probe {
            probe.before(step, on.as_fd())?;
        }
        call().map_err(Into::into)
    }

    pub fn folder(&self, path: &Path) -> io::Result<Folder> {
        let file = fs::open(path, FOLDER, fs::Mode::empty())?.into();
        Ok(Folder { file, io: self.clone() })
    }

    pub fn status(&self, file: &File) -> io::Result<Status> {
        self.call(Step::Read, file, || fs::fstat(file)).map(Status::from)
    }

    /// Reads up to `limit` bytes from the file's position, into room for `expected`.
    pub fn read(&self, file: &File, expected: u64, limit: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(expected as usize + 1)?;
        self.call(Step::Read, file, || {
            // One call for the usual file: `read_to_end` alone would start with small reads.
            rustix::io::read(file, rustix::buffer::spare_capacity(&mut bytes))?;
            // There was room for one more byte, so a file of the expected size has ended.
            if bytes.len() as u64 == expected {
                return Ok(0);
            }
            file.take(limit.saturating_sub(bytes.len() as u64)).read_to_end(&mut bytes)
        })?;
        Ok(bytes)
    }

    pub fn read_at(&self, file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.call(Step::Read, file, || file.read_at(buffer, offset))
    }

    pub fn write_at(&self, file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.call(Step::Write, file, || file.write_all_at(bytes, offset))
    }

    /// Replaces a file's bytes in place. A crash on the way leaves a mix of old and new.
    pub fn overwrite(&self, file: &File, bytes: &[u8]) -> io::Result<()> {
        let mode = self.status(file)?.mode;
        self.write_at(file, bytes, 0)?;
        self.call(Step::Write, file, || file.set_len(bytes.len() as u64))?;
        if mode & 0o6000 != 0 {
            // A write clears the set-user and set-group bits, and only the owner may set them
            // again.
            let _ = fs::fchmod(file, permissions(mode));
        }
        self.sync(file)
    }

    pub fn sync(&self, file: &File) -> io::Result<()> {
        if self.sync { self.call(Step::Sync, file, || sync_fully(file)) } else { Ok(()) }
    }

    /// Takes a lock that ends when the file is closed. Returns false if someone else has it.
    pub fn try_lock(&self, file: &File, exclusive: bool) -> io::Result<bool> {
        let operation = match exclusive {
            true => FlockOperation::NonBlockingLockExclusive,
            false => FlockOperation::NonBlockingLockShared,
        };
        let locked = self.call(Step::Lock, file, || fs::flock(file, operation));
        Ok(unless(ErrorKind::WouldBlock, locked)?.is_some())
    }
}

/// On macOS, `sync_all` is `F_FULLFSYNC`, which SMB and some other file systems refuse although
/// `fsync` works there. Any other failure stands, since a second try could hide lost data.
fn sync_fully(file: &File) -> io::Result<()> {
    let is_refusal = |error: &io::Error| {
        is_unsupported(error)
            || matches!(Errno::from_io_error(error), Some(Errno::INVAL | Errno::NOTTY))
    };
    match file.sync_all() {
        Err(error) if cfg!(target_vendor = "apple") && is_refusal(&error) => Ok(fs::fsync(file)?),
        other => other,
    }
}

/// Turns one expected kind of failure into `None`.
pub(crate) fn unless<T>(kind: ErrorKind, result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == kind => Ok(None),
        other => other.map(Some),
    }
}

/// Whether a failure means that this process may not make or change something there.
pub(crate) fn is_denied(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

/// Whether the file system lacks the call. On macOS `ENOTSUP` is not `EOPNOTSUPP`, and has no kind.
pub(super) fn is_unsupported(error: &io::Error) -> bool {
    error.kind() == ErrorKind::Unsupported || Errno::from_io_error(error) == Some(Errno::NOTSUP)
}

/// Whether a name could not be opened because it has just gone, or changed between link and file.
pub(crate) fn is_name_race(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::LOOP | Errno::INVAL | Errno::NOENT))
}

/// Whether another host of a network file system has removed a file that is open here.
pub(crate) fn is_stale(error: &io::Error) -> bool {
    error.kind() == ErrorKind::StaleNetworkFileHandle
}

pub(crate) fn too_many_links() -> io::Error {
    Errno::LOOP.into()
}

/// Open flags that ensure no symbolic link is followed, no FIFO blocks, and no child inherits a
/// lock.
const SAFE: OFlags =
    OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK).union(OFlags::NOCTTY);
const FOLDER: OFlags = SAFE.union(OFlags::DIRECTORY);

/// What came of [`Folder::lock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lock {
    Exclusive,
    /// A shared lock, which is all that NFS gives a user who may not write the file. It still keeps
    /// out those who may.
    Shared,
    /// Someone else has the lock, or the name has changed.
    Refused,
}

/// An open folder. Its methods take single names, so nothing done through it can leave it.
pub(crate) struct Folder {
    pub(super) file: File,
    pub io: Io,
}

impl Folder {
    fn open_with(&self, step: Step, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<File> {
        let open = || fs::openat(&self.file, name, flags | SAFE, permissions(mode));
        self.io.call(step, &self.file, open).map(File::from)
    }

    pub fn child(&self, name: &OsStr) -> io::Result<Option<Self>> {
        let file = unless(ErrorKind::NotFound, self.open_with(Step::Open, name, FOLDER, 0))?;
        Ok(file.map(|file| Self { file, io: self.io.clone() }))
    }

    pub fn open(&self, name: &OsStr) -> io::Result<Option<File>> {
        unless(ErrorKind::NotFound, self.open_with(Step::Open, name, OFlags::RDONLY, 0))
    }

    pub fn open_to_write(&self, name: &OsStr) -> io::Result<File> {
        self.open_with(Step::Open, name, OFlags::RDWR, 0)
    }

    /// Tries the exclusive lock of `file`, which was opened as `name`.
    ///
    /// NFS gives that lock only to a descriptor that is open for writing, so on NFS `file` is
    /// replaced by one. That is avoided elsewhere, since watchers and other processes would take it
    /// for a write.
    pub fn lock(&self, name: &OsStr, file: &mut File) -> io::Result<Lock> {
        let lock = |file: &File, kind| {
            let taken = self.io.try_lock(file, kind == Lock::Exclusive)?;
            Ok(if taken { kind } else { Lock::Refused })
        };
        match lock(file, Lock::Exclusive) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::BADF) => {}
            other => return other,
        }
        match self.open_to_write(name) {
            Ok(writer) if self.io.status(&writer)?.id == self.io.status(file)?.id => {
                *file = writer;
                lock(file, Lock::Exclusive)
            }
            Err(error) if is_denied(&error) || error.kind() == ErrorKind::ExecutableFileBusy => {
                lock(file, Lock::Shared)
            }
            Err(error) if !is_name_race(&error) => Err(error),
            _ => Ok(Lock::Refused),
        }
    }

    /// Whether an open file is moved aside before a rename replaces it, as on NFS. The name is then
    /// missing for a moment, and a crash in that moment would leave it missing.
    pub fn moves_open_files_aside(&self) -> bool {
        is_nfs(&self.file)
    }

    /// Creates a file, and fails if the name is taken.
    pub fn create(&self, name: &OsStr, mode: u32) -> io::Result<File> {
        self.open_with(Step::Create, name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL, mode)
    }

    /// Makes a folder, and says whether it was this call that did.
    pub fn create_folder(&self, name: &OsStr, mode: u32) -> io::Result<bool> {
        let made = self
            .io
            .call(Step::Create, &self.file, || fs::mkdirat(&self.file, name, permissions(mode)));
        Ok(unless(ErrorKind::AlreadyExists, made)?.is_some())
    }

    pub fn create_symlink(&self, name: &OsStr, target: &[u8]) -> io::Result<()> {
        let target = OsStr::from_bytes(target);
        self.io.call(Step::Create, &self.file, || fs::symlinkat(target, &self.file, name))
    }

    /// Gives `source` in `from` a second name here. False where hard links cannot do that.
    pub fn link(&self, name: &OsStr, from: &Self, source: &OsStr) -> io::Result<bool> {
        self.io.call(Step::Create, &self.file, || {
            match fs::linkat(&from.file, source, &self.file, name, AtFlags::empty()) {
                Ok(()) => Ok(true),
                Err(Errno::XDEV | Errno::PERM | Errno::MLINK) => Ok(false),
                Err(errno) if is_unsupported(&errno.into()) => Ok(false),
                Err(errno) => Err(errno),
            }
        })
    }

    pub fn status(&self, name: &OsStr) -> io::Result<Option<Status>> {
        let stat = || fs::statat(&self.file, name, AtFlags::SYMLINK_NOFOLLOW);
        Ok(unless(ErrorKind::NotFound, self.io.call(Step::Read, &self.file, stat))?
            .map(Status::from))
    }

    pub fn own_status(&self) -> io::Result<Status> {
        self.io.status(&self.file)
    }

    /// Whether `name` leads to the file with this device and inode.
    pub fn leads_to(&self, name: &OsStr, id: (u64, u64)) -> io::Result<bool> {
        Ok(self.status(name)?.is_some_and(|status| status.id == id))
    }

    pub fn read_link(&self, name: &OsStr) -> io::Result<Vec<u8>> {
        let target =
            self.io.call(Step::Read, &self.file, || fs::readlinkat(&self.file, name, []))?;
        Ok(target.into_bytes())
    }

    pub fn names(&self) -> io::Result<Vec<String>> {
        let entries = self.io.call(Step::Read, &self.file, || fs::Dir::read_from(&self.file))?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    /// Whether this user could remove a name of that file here. In a sticky folder only owners may.
    pub fn may_remove(&self, file: &Status) -> io::Result<bool> {
        if [0, file.owner.0].contains(&user()) {
            return Ok(true);
        }
        self.own_status().map(|folder| folder.mode & 0o1000 == 0 || folder.owner.0 == user())
    }

    pub fn is_writable(&self) -> bool {
        fs::accessat(&self.file, c".", fs::Access::WRITE_OK, AtFlags::EACCESS).is_ok()
    }

    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        self.io.call(Step::Rename, &self.file, || fs::renameat(&self.file, from, &self.file, to))
    }

    /// Renames onto a free name, and says false if it is taken.
    pub fn rename_exclusively(&self, from: &OsStr, to: &OsStr) -> io::Result<bool> {
        let rename = || fs::renameat_with(&self.file, from, &self.file, to, RenameFlags::NOREPLACE);
        match self.io.call(Step::Rename, &self.file, rename) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            // Network and FUSE file systems often lack the flag.
            Err(error) if error.kind() == ErrorKind::InvalidInput || is_unsupported(&error) => {
                let free = self.status(to)?.is_none();
                if free {
                    self.rename(from, to)?;
                }
                Ok(free)
            }
            other => other.map(|()| true),
        }
    }

    /// Removes a name if it is there.
    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        let removed = self
            .io
            .call(Step::Remove, &self.file, || fs::unlinkat(&self.file, name, AtFlags::empty()));
        unless(ErrorKind::NotFound, removed).map(drop)
    }

    /// Removes a folder if it is empty. Whoever put something into it keeps it.
    pub fn remove_empty_folder(&self, name: &OsStr) {
        let _ = self
            .io
            .call(Step::Remove, &self.file, || fs::unlinkat(&self.file, name, AtFlags::REMOVEDIR));
    }

    pub fn sync(&self) -> io::Result<()> {
        self.io.sync(&self.file)
    }
}
