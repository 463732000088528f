//! Everything that touches users' files: paths, locks, commits and recovery.
//!
//! A file `f` has hidden siblings, named `.fileward-HASH.KIND` after a hash of its name, while
//! it is being changed. `place::Sibling` lists them. Locks are `flock`s that are only ever
//! tried, so a dead owner blocks nobody and no thread sleeps on one: `Halt::Wait` asks the
//! caller to come back.

mod attributes;
mod hold;
mod io;
mod journal;
mod load;
mod lockfile;
mod lookalike;
mod marker;
mod name;
mod parallel;
mod place;
mod recovery;
mod roots;
mod single;
mod state;
mod sys;
mod transaction;
mod work_tree;

use std::sync::Arc;

pub(crate) use hold::Hold;
pub use io::{Probe, Step};
pub(crate) use journal::StoredPath;
pub use journal::parse_for_fuzzing as parse_journal;
pub(crate) use load::{Loaded, Opened};
pub(crate) use lookalike::misspelling;
pub(crate) use name::{NameClaim, NameLock, claim_name};
pub(crate) use place::Sibling;
pub use roots::Key;
pub(crate) use roots::{Intent, Roots};
pub(crate) use single::{Locked, SingleLock};
pub(crate) use transaction::Rewrite;

use crate::api::Error;

/// The files under a set of roots.
pub(crate) struct Disk {
    pub roots: Roots,
    io: io::Io,
    max_file_bytes: usize,
}

impl Disk {
    pub fn new(
        roots: Roots,
        sync: bool,
        max_file_bytes: usize,
        probe: Option<Arc<dyn Probe>>,
    ) -> Self {
        Self { roots, io: io::Io { sync, probe }, max_file_bytes }
    }

    /// Whether changes are waited for until they are on stable storage.
    pub fn syncs(&self) -> bool {
        self.io.sync
    }
}

/// Why a step stopped without having changed anything.
#[derive(Debug)]
pub(crate) enum Halt {
    /// Someone else holds the file, or it changed underfoot: start again a little later.
    Wait,
    Fail(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fail(error)
    }
}

/// What one visit to the disk carries in and out.
#[derive(Debug, Default)]
pub(crate) struct Visit {
    /// The calls come from inside the held turn of these files.
    pub inside_turn: bool,
    /// What a recovery on the way did, for the caller to pass on.
    pub notices: Vec<String>,
}

/// What a path is to hold after a commit.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub bytes: Arc<Vec<u8>>,
    pub identity: Identity,
    /// Set where the file is to gain or lose its execute bits.
    pub executable: Option<bool>,
}

/// Which file a path's new bytes belong to, and so whose attributes they get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Identity {
    /// The file that was loaded at this index: the same path, or the source of a move.
    Loaded(usize),
    /// A new file, with the usual mode or with this `st_mode`, which may be a link's.
    New(Option<u32>),
}

/// A commit whose change is in the files.
#[derive(Debug, Default)]
pub(crate) struct Committed {
    /// Set when a sync failed after the change became visible.
    pub not_durable: Option<Error>,
}

impl Committed {
    fn after_sync(path: &str, synced: std::io::Result<()>) -> Self {
        let not_durable = synced.err().map(|cause| {
            let message = format!(
                "The change to {path} is in place, but the system could not confirm that it is \
                 on disk: {cause}. Do not repeat it. Check the disk."
            );
            Error::NotDurable(crate::api::Detail::about(path, message))
        });
        Self { not_durable }
    }
}

/// Whether an `st_mode` is a symbolic link's.
pub(crate) fn is_link(mode: u32) -> bool {
    mode & 0o170_000 == 0o120_000
}

pub(crate) fn is_executable(mode: u32) -> bool {
    mode & 0o100 != 0
}

/// `mode` with an execute bit for everyone who may read, or with none.
pub(crate) fn with_executable(mode: u32, executable: bool) -> u32 {
    if executable { mode | 0o100 | (mode & 0o444) >> 2 } else { mode & !0o111 }
}
