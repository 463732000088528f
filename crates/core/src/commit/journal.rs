//! The journal of a transaction, and the pointer to it that its markers hold.
//!
//! A journal is a line of JSON ([`Header`]), a second one (the [`Entry`] list), the old and new
//! bytes of each file that is rewritten in place, and the BLAKE3 hash of all that.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::hash::Hash;
use crate::sys::{self, Io};

pub(crate) const FORMAT: u32 = 1;
pub(crate) const FOLDER: &str = "journal";

/// A journal's state, which is the ending of its name. It only ever moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// No file has been touched. Recovery removes the siblings.
    Preparing,
    /// Files are being changed. Recovery takes the changes back.
    Applying,
    /// All files are new, or all old again. Recovery removes the siblings.
    Finished,
}

impl Phase {
    pub const ALL: [Self; 3] = [Self::Preparing, Self::Applying, Self::Finished];

    pub fn name(self, id: &str) -> OsString {
        let ending = match self {
            Self::Preparing => "part",
            Self::Applying => "undo",
            Self::Finished => "done",
        };
        format!("{id}.{ending}").into()
    }
}

/// A path in JSON: a string where it is UTF-8, else its bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl StoredPath {
    pub fn new(path: &Path) -> Self {
        path.to_str().map_or_else(
            || Self::Bytes(sys::path_bytes(path).into()),
            |text| Self::Text(text.into()),
        )
    }

    pub fn to_path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => sys::path_from(bytes).into(),
        }
    }
}

/// What a transaction's marker says.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pointer {
    /// The absolute path of the state folder.
    pub state: StoredPath,
    /// The inode of the root that holds it, which another container may have under another path.
    pub root_inode: u64,
    pub id: String,
}

impl Pointer {
    /// `None` for a marker whose transaction never got as far as a journal.
    pub fn read(io: &Io, marker: &File) -> io::Result<Option<Self>> {
        const MORE_THAN_ANY_HOLDS: u64 = 32 * 1024;
        io.read(marker, 256, MORE_THAN_ANY_HOLDS).map(|text| Self::parse(&text))
    }

    fn parse(text: &[u8]) -> Option<Self> {
        serde_json::from_slice(text).ok().filter(|pointer: &Self| is_id(&pointer.id))
    }
}

pub(crate) fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Where a journal is, in whichever phase.
pub(crate) struct Location {
    pub state: PathBuf,
    pub id: String,
}

impl Location {
    /// The root that the journal's paths are relative to.
    pub fn root(&self) -> &Path {
        self.state.parent().unwrap_or(&self.state)
    }

    pub fn path(&self, name: &OsStr) -> PathBuf {
        self.state.join(FOLDER).join(name)
    }
}

/// The journal's first line, which is written before anything is staged.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub format: u32,
    pub files: Vec<Member>,
    /// Folders made for the transaction, outermost first.
    pub folders: Vec<StoredPath>,
}

/// A file that the transaction holds.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub path: StoredPath,
    pub marked: bool,
    /// Whether a call can reach the file without meeting its marker.
    pub shared: bool,
}

/// The change to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// An index into [`Header::files`].
    pub file: usize,
    /// `None` where there is no file.
    pub old: Option<Hash>,
    pub new: Option<Hash>,
    /// For a rewrite in place, the lengths of the old and the new bytes in the journal.
    pub in_place: Option<(usize, usize)>,
}

/// An entry with the old and new bytes of a rewrite in place.
pub(crate) type Planned<'a> = (Entry, Option<(&'a [u8], &'a [u8])>);

pub(crate) fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).unwrap_or_default();
    line.push(b'\n');
    line
}

fn split_line(bytes: &[u8]) -> Result<(&[u8], &[u8]), String> {
    let end = memchr::memchr(b'\n', bytes).ok_or("it is cut short")?;
    Ok((&bytes[..end], &bytes[end + 1..]))
}

/// Reads the first line. The error says what is wrong with the journal.
pub(crate) fn parse_header(bytes: &[u8]) -> Result<Header, String> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let (line, _) = split_line(bytes)?;
    let damaged = |error| format!("it is damaged ({error})");
    match serde_json::from_slice::<Versioned>(line).map_err(damaged)?.format {
        FORMAT => serde_json::from_slice(line).map_err(damaged),
        other => Err(format!("it has format {other}, and this fileward reads format {FORMAT}")),
    }
}

/// Reads the rest of a complete journal.
pub(crate) fn parse_entries<'a>(
    bytes: &'a [u8],
    header: &Header,
) -> Result<Vec<Planned<'a>>, String> {
    let (body, checksum) =
        bytes.split_last_chunk::<{ blake3::OUT_LEN }>().ok_or("it is cut short")?;
    if blake3::hash(body) != *checksum {
        return Err("it is damaged (wrong checksum)".into());
    }
    let (line, mut rest) = split_line(split_line(body)?.1)?;
    let entries: Vec<Entry> =
        serde_json::from_slice(line).map_err(|error| format!("it is damaged ({error})"))?;
    let mut plan = |entry: Entry| {
        header.files.get(entry.file)?;
        let bytes = match entry.in_place {
            Some((old, new)) => Some((rest.split_off(..old)?, rest.split_off(..new)?)),
            None => None,
        };
        Some((entry, bytes))
    };
    let planned: Option<_> = entries.into_iter().map(&mut plan).collect();
    planned.ok_or_else(|| "it is damaged (an entry is out of range)".into())
}

/// Parses `bytes` as a marker and as a journal, with and without a right checksum. For fuzzing.
#[cfg(feature = "test-hooks")]
pub fn parse_for_fuzzing(bytes: &[u8]) {
    let _ = Pointer::parse(bytes);
    if let Ok(header) = parse_header(bytes) {
        let sealed = [bytes, blake3::hash(bytes).as_bytes()].concat();
        let _ = parse_entries(bytes, &header);
        let _ = parse_entries(&sealed, &header);
    }
}
