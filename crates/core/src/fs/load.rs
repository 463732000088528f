//! Opens and reads a file, and checks later that it still holds the same bytes.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use super::key::Spelling;
use super::{Disk, Failure, Key, OpenPath, Reason};
use crate::api::Error;
use crate::hash::Hash;
use crate::sys::{self, FileType, Io, Status};

const CHUNK_BYTES: usize = 64 * 1024;
/// A file that never stops changing, such as a log, is returned as the last try found it.
const READ_TRIES: usize = 3;

/// A file's bytes, or a link's target, at one moment.
#[derive(Clone)]
pub(crate) struct Loaded {
    pub bytes: Arc<Vec<u8>>,
    pub(crate) status: Status,
}

impl Loaded {
    pub fn mode(&self) -> u32 {
        self.status.mode
    }
}

/// A regular file within the size limit, or a link.
pub(crate) struct Opened {
    pub(crate) source: Source,
    pub(crate) status: Status,
}

pub(crate) enum Source {
    File(File),
    Link(Vec<u8>),
}

impl Opened {
    pub fn size(&self) -> u64 {
        self.status.size
    }

    pub(crate) fn file(&self) -> Option<&File> {
        match &self.source {
            Source::File(file) => Some(file),
            Source::Link(_) => None,
        }
    }
}

/// Passes the file to `sink` piece by piece, for as long as that says true.
fn scan(io: &Io, file: &File, size: u64, mut sink: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK_BYTES.min(size as usize)];
    let mut offset = 0;
    while offset < size {
        let count = io.read_at(file, &mut buffer, offset)?;
        if count == 0 || !sink(&buffer[..count]) {
            break;
        }
        offset += count as u64;
    }
    Ok(())
}

impl Disk {
    /// The status of a file or a link. Anything else is refused before it is opened, since
    /// opening a device can have effects.
    pub(crate) fn status(&self, path: &OpenPath) -> Result<Option<Status>, Failure> {
        if path.key.spelling == Spelling::Literal && path.is_respelled() {
            return Ok(None);
        }
        let status = path.folder.status(path.name()).map_err(path.failed("reach"))?;
        let what = match status.map(|status| (status.kind, status.size)) {
            Some((FileType::RegularFile, size)) if size > self.max_file_bytes as u64 => {
                return Err(Error::file_too_large(&path.shown, size, self.max_file_bytes).into());
            }
            None | Some((FileType::RegularFile | FileType::Symlink, _)) => return Ok(status),
            Some((FileType::Directory, _)) => "a folder",
            Some((FileType::Fifo, _)) => "a FIFO",
            Some((FileType::Socket, _)) => "a socket",
            Some(_) => "a device",
        };
        Err(Error::not_a_file(&path.shown, what).into())
    }

    pub(crate) fn open(&self, path: &OpenPath) -> Result<Option<Opened>, Failure> {
        self.status(path)?.map_or(Ok(None), |status| self.open_found(path, status))
    }

    /// Opens what [`Self::status`] found.
    pub(crate) fn open_found(
        &self,
        path: &OpenPath,
        found: Status,
    ) -> Result<Option<Opened>, Failure> {
        let failed = |cause: io::Error| match sys::is_name_race(&cause) {
            true => Reason::Changed.into(),
            false => path.failed("read")(cause),
        };
        if found.kind == FileType::Symlink {
            let target = path.folder.read_link(path.name()).map_err(failed)?;
            return Ok(Some(Opened { source: Source::Link(target), status: found }));
        }
        let Some(file) = path.folder.open(path.name()).map_err(failed)? else { return Ok(None) };
        let status = self.io.status(&file).map_err(failed)?;
        if status.kind != FileType::RegularFile || status.size > self.max_file_bytes as u64 {
            return Err(Reason::Changed.into());
        }
        Ok(Some(Opened { source: Source::File(file), status }))
    }

    /// Reads a file without regard to locks, for a caller that checks the bytes against a hash.
    pub fn peek(&self, key: &Key) -> Result<Option<Loaded>, Failure> {
        let Some(path) = self.open_path(key, None)? else { return Ok(None) };
        self.open(&path)?.map(|opened| self.load(key, &opened)).transpose()
    }

    /// The hash and mode of a file of any size.
    pub fn fingerprint(&self, key: &Key) -> Result<(Hash, u32), Failure> {
        let path = self.open_path(key, None)?.ok_or(Reason::Changed)?;
        let file =
            path.folder.open(path.name()).map_err(path.failed("read"))?.ok_or(Reason::Changed)?;
        let status = self.io.status(&file).map_err(path.failed("read"))?;
        let opened = Opened { source: Source::File(file), status };
        let hasher = self.stream(key, &opened, blake3::Hasher::new, |hasher, chunk| {
            hasher.update(chunk);
        })?;
        Ok((hasher.finalize().into(), status.mode))
    }

    /// Reads the whole file, again if someone wrote to it meanwhile.
    pub fn load(&self, key: &Key, opened: &Opened) -> Result<Loaded, Failure> {
        let file = match &opened.source {
            Source::File(file) => file,
            Source::Link(target) => {
                return Ok(Loaded { bytes: Arc::new(target.clone()), status: opened.status });
            }
        };
        let limit = self.max_file_bytes as u64;
        let (bytes, status) = self.read_steadily(key, opened, |size, again| {
            if again {
                io::Seek::rewind(&mut &*file)?;
            }
            self.io.read(file, size.min(limit), limit + 1)
        })?;
        if bytes.len() as u64 > limit {
            return Err(Error::file_too_large(
                self.roots.shown(key),
                status.size,
                self.max_file_bytes,
            )
            .into());
        }
        Ok(Loaded { bytes: Arc::new(bytes), status })
    }

    /// Feeds the file piece by piece to a reader that `start` makes, so that it is never held
    /// whole.
    pub fn stream<R>(
        &self,
        key: &Key,
        opened: &Opened,
        start: impl Fn() -> R,
        feed: impl Fn(&mut R, &[u8]),
    ) -> Result<R, Failure> {
        let file = opened.file().ok_or(Reason::Changed)?;
        let (reader, _) = self.read_steadily(key, opened, |size, _| {
            let mut reader = start();
            scan(&self.io, file, size, |chunk| {
                feed(&mut reader, chunk);
                true
            })?;
            Ok(reader)
        })?;
        Ok(reader)
    }

    fn read_steadily<T>(
        &self,
        key: &Key,
        opened: &Opened,
        mut read: impl FnMut(u64, bool) -> io::Result<T>,
    ) -> Result<(T, Status), Failure> {
        let failed = |cause| match sys::is_stale(&cause) {
            true => Reason::Changed.into(),
            false => Failure::from(Error::system("read", self.roots.shown(key), cause)),
        };
        let file = opened.file().ok_or(Reason::Changed)?;
        let mut status = opened.status;
        for tries in 1.. {
            let outcome = read(status.size, tries > 1).map_err(failed)?;
            let now = self.io.status(file).map_err(failed)?;
            if (now.size, now.modified) == (status.size, status.modified) || tries == READ_TRIES {
                return Ok((outcome, now));
            }
            status = now;
        }
        Err(failed(ErrorKind::Interrupted.into()))
    }

    /// Checks, just before a file is replaced, that no program has changed it without a lock. The
    /// bytes are compared, because times can miss a write within one clock tick. A final `stat`
    /// then catches a write during the comparison.
    pub(crate) fn is_unchanged(
        &self,
        path: &OpenPath,
        file: Option<&File>,
        loaded: &Loaded,
    ) -> io::Result<bool> {
        // A rename onto another spelling would give the file that spelling.
        if path.is_respelled() {
            return Ok(false);
        }
        let Some(file) = file else {
            return path.folder.leads_to(path.name(), loaded.status.id);
        };
        // Try twice: the first status may come from a cache that has missed our own new hard link.
        Ok(self.still_holds(path, file, loaded)? || self.still_holds(path, file, loaded)?)
    }

    fn still_holds(&self, path: &OpenPath, file: &File, loaded: &Loaded) -> io::Result<bool> {
        let (now, then) = (self.io.status(file)?, &loaded.status);
        if (now.id, now.mode, now.owner, now.size)
            != (then.id, then.mode, then.owner, loaded.bytes.len() as u64)
        {
            return Ok(false);
        }
        let mut rest = Some(&loaded.bytes[..]);
        scan(&self.io, file, now.size, |chunk| {
            rest = rest.and_then(|rest| rest.strip_prefix(chunk));
            rest.is_some()
        })?;
        Ok(rest == Some(&[]) && path.folder.status(path.name())? == Some(now))
    }
}
