//! The names of fileward's own files in a user's tree.

use std::ffi::{OsStr, OsString};
use std::ops::Range;

use crate::sys;

pub(super) const STATE: &str = ".fileward";
pub(super) const STORE: &str = "fileward";
/// Ignore rules for the state folders and the hidden siblings.
pub(super) const GIT_PATTERNS: [&str; 3] =
    [".fileward/", ".fileward-[0-9]*/", ".fileward-????????????????.*"];
const PREFIX: &str = ".fileward-";
const HASH_DIGITS: usize = 16;

/// The hidden files that may stand beside a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sibling {
    /// The lock of a single-file commit, and the new bytes until they are renamed into place.
    Temp,
    /// Marks the file as locked by a caller, who took that lock inside this many others.
    Lock(usize),
    /// Marks the file as part of a transaction, and names its journal.
    Transaction,
    /// What a transaction will put in place.
    New,
    /// What a transaction would put back.
    Old,
    /// Lists the processes that wait for the file.
    Waiters,
}

impl Sibling {
    /// The position, in a sibling's name, of the hash of its file's name.
    pub(crate) const HASH: Range<usize> = PREFIX.len()..PREFIX.len() + HASH_DIGITS;

    /// How the names of all siblings of the file `name` start.
    pub(super) fn stem(name: &OsStr) -> String {
        [PREFIX, &blake3::hash(sys::path_bytes(name.as_ref())).to_hex()[..HASH_DIGITS]].concat()
    }

    /// The name of the lock on a file with several hard links, for calls inside `depth` locks.
    pub(crate) fn shared((device, inode): (u64, u64), depth: usize) -> String {
        format!("{}.link{depth}", Self::stem(format!("{device}/{inode}").as_ref()))
    }

    /// Its name beside the file `name`, where the file system does not fold names.
    pub(crate) fn of(self, name: &OsStr) -> OsString {
        self.name(&Self::stem(name))
    }

    pub(super) fn name(self, stem: &str) -> OsString {
        let ending = match self {
            Self::Temp => ".tmp",
            Self::Lock(0) => ".turn",
            Self::Lock(depth) => &format!(".turn{depth}"),
            Self::Transaction => ".txn",
            Self::New => ".new",
            Self::Old => ".old",
            Self::Waiters => ".wait",
        };
        [stem, ending].concat().into()
    }
}

/// Whether this is a state folder's name: the usual one, or another user's.
pub(crate) fn is_state_name(name: &OsStr) -> bool {
    let user = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    name.eq_ignore_ascii_case(STATE) || user.is_some_and(|user| user.parse::<u32>().is_ok())
}

/// Whether no call may read or change what has this name.
pub(crate) fn is_private(name: &OsStr) -> bool {
    let hash = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('.'));
    let is_hash =
        |hash: &str| hash.len() == HASH_DIGITS && hash.bytes().all(|b| b.is_ascii_hexdigit());
    is_state_name(name) || hash.is_some_and(|(hash, _)| is_hash(hash))
}
