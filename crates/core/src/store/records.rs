//! What the store holds, and what it can be asked.

#![cfg_attr(not(feature = "sqlite"), allow(dead_code, reason = "only SQLite reads these records"))]

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Targets;
use crate::api::Result;
use crate::hash::{Content, Hash};
use crate::stamp::Stamp;
use crate::text::Extent;
use crate::text::names::Name;

/// A file before or after a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Side {
    pub hash: Hash,
    /// The `st_mode`, which also tells a link from a file.
    pub mode: u32,
}

/// One file's part in a change.
#[derive(Clone, Default)]
pub(crate) struct FileRecord {
    /// The file's path after the change, or before it if the change removes the file.
    pub path: Vec<u8>,
    /// Where a moved file came from.
    pub source: Option<Vec<u8>>,
    pub before: Option<Side>,
    pub after: Option<Side>,
    /// The delta from `before`, or from nothing, to `after`. It is `None` for a removal, whose
    /// bytes are among the texts, and for a change that is too large to keep.
    pub delta: Option<Vec<u8>>,
    /// The old bytes, if they are small enough to keep as the start of a chain of deltas.
    pub snapshot: Option<Content>,
    pub summary: Summary,
    pub credit: Credit,
    /// The id of its row, once it is stored.
    pub row: u64,
    pub undone: bool,
}

/// Whose work a file's change is. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Credit {
    /// The change is its session's own work.
    #[default]
    Own = 0,
    /// A command of that session ran while the file changed, but nothing else ties the two.
    Unclaimed = 1,
    /// A git command made the change, so it is nobody's work.
    Git = 2,
}

impl Credit {
    pub fn from_stored(number: u8) -> Self {
        [Self::Own, Self::Unclaimed].get(usize::from(number)).copied().unwrap_or(Self::Git)
    }
}

/// One path's part in a change, with no text.
#[derive(Clone)]
pub(crate) struct PathRow {
    pub id: u64,
    pub change: u64,
    pub time: u64,
    pub by: Option<Arc<str>>,
    pub is_undo: bool,
    pub credit: Credit,
    pub path: Vec<u8>,
    pub source: Option<Vec<u8>>,
    pub before: Option<Side>,
    pub after: Option<Side>,
    /// The file was moved away, and has another row under its new path.
    pub is_vacated: bool,
    /// Whether the session has since made a git commit of its work at this path.
    pub is_committed: bool,
}

/// A path that a session has changed.
pub(crate) struct Touched {
    pub path: Vec<u8>,
    /// The session has committed its changes there up to this id.
    pub committed: u64,
    /// The id of its newest change there that has been pruned, or 0.
    pub lost: u64,
}

/// Records that a session has made a git commit of its changes to some paths, up to the id
/// `newest`.
pub(crate) struct CommitRecord {
    pub session: String,
    pub paths: Vec<Vec<u8>>,
    pub newest: u64,
}

/// What other sessions are told of one file's change.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Summary {
    /// The runs of changed lines. Where they are many, the last stands for all the rest.
    pub lines: Vec<Extent>,
    /// The names that the file no longer defines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<Name>,
}

impl Summary {
    pub fn new(runs: impl IntoIterator<Item = Extent>, removed: Vec<Name>) -> Self {
        const RUNS: usize = 16;
        let mut runs = runs.into_iter().fuse();
        let mut lines = Vec::from_iter(runs.by_ref().take(RUNS));
        if let Some(last) = runs.last() {
            (lines[RUNS - 1].old.end, lines[RUNS - 1].new.end) = (last.old.end, last.new.end);
        }
        lines.shrink_to_fit();
        Self { lines, removed }
    }
}

/// A change, with its files when they were asked for.
#[derive(Clone, Default)]
pub(crate) struct ChangeRecord {
    pub id: u64,
    pub time: u64,
    pub by: Option<String>,
    /// Distinguishes the server or instance that made the change from others that have used the
    /// session's name. It is 0 for the command line.
    pub run: u64,
    pub note: Option<String>,
    pub targets: Targets,
    /// Whether all its files are undone.
    pub undone: bool,
    pub files: Vec<FileRecord>,
}

impl ChangeRecord {
    /// The same change, with no text.
    pub fn without_text(&self) -> Self {
        let files = self.files.iter().map(|file| {
            let (path, source, summary) =
                (file.path.clone(), file.source.clone(), file.summary.clone());
            FileRecord { path, source, summary, delta: None, snapshot: None, ..*file }
        });
        let (by, note, targets) = (self.by.clone(), self.note.clone(), self.targets.clone());
        Self { by, note, targets, files: files.collect(), ..*self }
    }
}

/// The changes after some id, the oldest first and with no text.
#[derive(Default)]
pub(crate) struct Recent {
    pub changes: Vec<Arc<ChangeRecord>>,
    /// The id to go on from.
    pub newest: u64,
    /// False if there were too many changes, so that these are only the latest.
    pub are_all: bool,
}

/// A change's session, one of its paths, and the delta there.
pub(crate) type Authored = (Option<String>, Vec<u8>, Vec<u8>);

/// What a lasting session has been told, as JSON.
pub(crate) struct ToldRecord {
    pub session: String,
    pub is_server: bool,
    pub state: String,
}

/// What a change did to one path.
pub(crate) struct Transition {
    /// `None` for a change that is not stored yet.
    pub id: Option<u64>,
    pub by: Option<String>,
    pub before: Option<Hash>,
    pub after: Option<Hash>,
    /// The delta, if it was asked for and the store has it.
    pub delta: Option<Vec<u8>>,
}

/// A text to keep for later diffs and merges.
pub(crate) enum Text {
    /// What a named session read at this path.
    Read(Vec<u8>, Content),
    /// The bytes of a file that is about to be removed.
    Removed(Content),
    /// What a session believes after a merge: a delta on the text that it saw.
    Believed { hash: Hash, base: Hash, delta: Vec<u8> },
    /// What a file holds before a shell command, where git does not have that.
    BeforeCommand(Content),
    /// A text that git has, so that only its name is kept.
    InGit(Blob),
}

/// Where git has a text.
#[derive(Clone)]
pub(crate) struct Blob {
    pub hash: Hash,
    pub id: String,
    pub mode: u32,
    /// git's name of the file, which decides the filters.
    pub name: Vec<u8>,
    pub size: usize,
}

/// Everything that one batch stores.
#[derive(Default)]
pub(crate) struct Entries {
    pub changes: Vec<ChangeRecord>,
    pub texts: Vec<Text>,
    pub stamps: Vec<StampRecord>,
    pub told: Vec<ToldRecord>,
    pub commits: Vec<CommitRecord>,
}

/// A session's new stamp of a path, or the lack of one.
pub(crate) struct StampRecord {
    pub session: String,
    pub run: u64,
    pub path: Vec<u8>,
    pub stamp: Option<Stamp>,
    /// When the file was as the stamp says. A stamp does not replace one with a later time.
    pub time: u64,
}

/// A stamp as the store gives it back.
pub(crate) struct StoredStamp {
    pub stamp: Stamp,
    pub run: u64,
    pub time: u64,
}

/// How far the history has been pruned.
#[derive(Default)]
pub(crate) struct Lost {
    /// The id of the newest pruned change of the kind that was asked for, or 0.
    pub own: u64,
    /// Before this time, a full store has dropped changes.
    pub any: u64,
}

/// Which changes to list, newest first.
#[derive(Default)]
pub(crate) struct Filter<'a> {
    pub id: Option<u64>,
    /// Only changes with a lower id.
    pub before: Option<u64>,
    /// Only changes with a higher id.
    pub after: u64,
    /// Only changes from this time on.
    pub since: u64,
    pub note: Option<&'a str>,
    pub path: Option<&'a [u8]>,
    pub by: Option<&'a str>,
    pub run: Option<u64>,
    /// Only changes that are not undos, have no undone part, and have no pruned change after them.
    pub undoable: bool,
    /// Only changes that move a file.
    pub moves: bool,
    pub limit: usize,
    pub with_deltas: bool,
}

/// The store's operations. Each error is `io`, and names the store and the way out.
pub(crate) trait Records: Send + Sync {
    /// Stores all in one transaction, and gives the ids of the changes. Only with `durable` does
    /// it wait for the disk.
    fn save(&self, entries: &Arc<Entries>, durable: bool) -> Result<Vec<u64>>;

    fn stamp(&self, session: &str, path: &[u8]) -> Result<Option<StoredStamp>>;

    fn stamped_paths(&self, session: &str) -> Result<Vec<Vec<u8>>>;

    /// The changes that touch a path inside the roots, each with all its files.
    fn changes(&self, filter: &Filter<'_>) -> Result<Vec<ChangeRecord>>;

    /// The paths inside the roots that `session` has changed, or that any session has.
    fn touched(&self, session: Option<&str>) -> Result<Vec<Touched>>;

    /// A path's latest rows, the newest first.
    fn rows(&self, path: &[u8], limit: usize) -> Result<Vec<PathRow>>;

    /// The paths to which files were moved from this one.
    fn destinations(&self, path: &[u8]) -> Result<Vec<Vec<u8>>>;

    /// The delta of a row, if it is held.
    fn delta(&self, row: u64) -> Result<Option<Vec<u8>>>;

    /// The changes after this id. If the caller `has_saved` just now, the changes that are known in
    /// memory may be enough, and the database is then not read.
    fn changes_after(&self, id: u64, has_saved: bool) -> Result<Recent>;

    /// The latest deltas after `since`: the session's own if `are_own`, and otherwise everyone
    /// else's. The result is capped, so that it is quick to search.
    fn latest_deltas(
        &self,
        session: Option<&str>,
        are_own: bool,
        since: u64,
    ) -> Result<Vec<Authored>>;

    fn told(&self, session: &str, is_server: bool) -> Result<Option<String>>;

    /// The id of the newest change, inside the roots or not. 0 if there is none.
    fn newest_change(&self) -> Result<u64>;

    /// Whether changes after the one with this id may have been pruned, or lost with a store.
    fn has_gap_after(&self, id: u64) -> Result<bool>;

    /// What is lost of a session's changes, or of those with this note.
    fn lost(&self, session: &str, note: Option<&str>) -> Result<Lost>;

    /// The paths of a store's files in `folder`. Every save writes to at least one of them.
    fn files_in(&self, folder: &Path) -> [PathBuf; 2];

    /// A unique id for the open connection, if there is one.
    fn connection_id(&self) -> Option<u64>;

    /// Gives `visit` what happened to a path since a time, newest first, until it says false.
    fn transitions(
        &self,
        path: &[u8],
        since: u64,
        with_deltas: bool,
        visit: &mut dyn FnMut(Transition) -> bool,
    ) -> Result<()>;

    /// A text that the path once held, rebuilt from kept texts, from `known` and from deltas.
    /// The search goes back from the end of `ids`, and past their start only along unbroken deltas.
    fn text(
        &self,
        path: &[u8],
        hash: Hash,
        known: Option<&Content>,
        ids: Range<u64>,
    ) -> Result<Option<Content>>;

    /// For each hash, whether its text was stored after `since`, for some reason other than a read.
    fn are_kept(&self, hashes: &[Hash], since: u64) -> Result<Vec<bool>>;

    /// The blob of `hash`, if there is one, among others that are likely to be needed with it.
    fn blobs_around(&self, hash: Hash) -> Result<Vec<Blob>>;

    /// Returns the notice that a damaged store was set aside. Only the first caller gets it.
    fn take_notice(&self) -> Option<String>;

    /// Closes the database. The next operation opens it again.
    fn close(&self);
}
