//! Finds a file's gap: the part of what happened to it during a command that no recorded change
//! explains.

use std::time::{Duration, Instant};

use super::scan::Name;
use super::snapshot::status_of;
use crate::api::{Detail, Error, Result};
use crate::commit::LEASE_MICROS;
use crate::engine::Engine;
use crate::fs::{Failure, Intent, Key};
use crate::hash::{Content, Hash};
use crate::mode;
use crate::store::{Blob, PathRow, Records, Side};
use crate::text::{self, merge::merge};

/// The most runs of changed lines that are tried one by one.
const MAX_RUNS: usize = 200;

/// A file's text and mode at one moment.
#[derive(Clone)]
pub(super) struct FileState {
    pub content: Content,
    pub mode: u32,
    /// The git blob that holds the text, if there is one.
    pub blob: Option<Blob>,
}

impl FileState {
    pub fn side(&self) -> Side {
        Side { hash: self.content.hash, mode: self.mode }
    }
}

/// What two states are compared by. Like git, this ignores all permissions but the execute bit.
fn identity(side: Option<Side>) -> Option<(Hash, u32)> {
    side.map(|it| (it.hash, mode::for_git(it.mode)))
}

pub(super) fn are_same(one: &Option<FileState>, other: &Option<FileState>) -> bool {
    identity(one.as_ref().map(FileState::side)) == identity(other.as_ref().map(FileState::side))
}

/// Resolves `name`. Returns `None` if the path leads through a link to a folder, because the file
/// there is really another one.
pub(super) fn key_of(engine: &Engine, name: &Name) -> Option<Key> {
    let (key, _) = engine.disk.roots.resolve(name.path(), Intent::ChangeLiteral).ok()?;
    (key.is_folded() || key.path() == name.path()).then_some(key)
}

/// The file or link as it is now.
pub(super) fn load(engine: &Engine, name: &Name) -> Result<Option<FileState>> {
    let Some(key) = key_of(engine, name) else { return Ok(None) };
    match engine.disk.peek(&key).or_else(|_| engine.disk.peek(&key)) {
        Ok(loaded) => Ok(loaded.map(|it| FileState {
            mode: it.mode(),
            content: Content::new(it.bytes),
            blob: None,
        })),
        Err(Failure::Fatal(Error::NotAFile(_) | Error::NotFound(_))) => Ok(None),
        Err(Failure::Fatal(error)) => Err(error),
        Err(Failure::Retry(reason)) => Err(Error::Busy(Detail::new(reason.to_string()))),
    }
}

/// A file, with its history at the same moment.
pub(super) struct Observed {
    pub now: Option<FileState>,
    /// The file's latest rows in the history, oldest first. Those from `first_new` on were recorded
    /// during the command.
    pub rows: Vec<PathRow>,
    pub first_new: usize,
}

impl Observed {
    /// Reads the file and its rows so that they agree, retrying until `deadline`. The inner error
    /// says why the file cannot be read, or that it stayed in use.
    pub fn of(
        engine: &Engine,
        store: &dyn Records,
        name: &Name,
        (path, newest): (&[u8], u64),
        deadline: Instant,
    ) -> Result<Result<Self, &'static str>> {
        loop {
            // Read the bytes, then check the locks, then read the history. A commit keeps its lock
            // until it is recorded, so in this order the history has every change that the bytes
            // show.
            let (status, now) = (status_of(name), load(engine, name));
            let key = key_of(engine, name);
            let is_held = key.as_ref().is_some_and(|key| engine.disk.is_held(key));
            let is_leased = is_held && key.is_some_and(|key| engine.disk.lease_on(&key).is_some());
            let mut rows = store.rows(path, 64)?;
            if rows.len() == 64 && rows[63].change > newest {
                rows = store.rows(path, usize::MAX)?;
            }
            rows.reverse();
            let first_new = rows.partition_point(|row| row.change <= newest);
            let left = rows[first_new..].last().map(|row| row.after);
            let is_explained =
                now.as_ref().is_ok_and(|it| left == Some(it.as_ref().map(FileState::side)));
            // Wait for a lease to end. It may leave no record, as when a person turns its change
            // down.
            let deadline =
                deadline + Duration::from_micros(if is_leased { LEASE_MICROS } else { 0 });
            match now {
                Ok(now) if (!is_held || is_leased && is_explained) && status_of(name) == status => {
                    return Ok(Ok(Self { now, rows, first_new }));
                }
                Err(Error::TooLarge(_)) => return Ok(Err("it is too large")),
                Err(error) if !matches!(error, Error::Busy(_)) => {
                    return Ok(Err("it cannot be read"));
                }
                _ if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(2)),
                _ if is_held => return Ok(Err("it is locked, and the lock's holder records it")),
                _ => return Ok(Err("it keeps changing")),
            }
        }
    }

    pub fn new_rows(&self) -> &[PathRow] {
        &self.rows[self.first_new..]
    }

    /// What the file would hold without the command, which is `base` plus the changes recorded
    /// since. The flag is true if some of the command's effect could not be told from those
    /// changes.
    ///
    /// `settled` has the ids of the changes of commands that began earlier. Those start from a
    /// state before `base`, so the replay starts after them.
    pub fn expected(
        &self,
        engine: &Engine,
        base: Option<FileState>,
        session: Option<&str>,
        settled: &[u64],
    ) -> (Option<FileState>, bool) {
        let (rows, start) = (self.new_rows(), base.as_ref().map(FileState::side));
        let before = |row: &PathRow| row.before.filter(|_| row.source.is_none());
        // Skip changes that `base` has already. One may have been made after the history was looked
        // at and before the snapshot was taken.
        let early = rows.iter().take_while(|row| identity(before(row)) != identity(start));
        let in_base = early.clone().position(|row| identity(row.after) == identity(start));
        let skipped = rows.iter().rposition(|row| settled.contains(&row.change)).or(in_base);

        let mut replay = Replay { engine, known: vec![self.now.clone(), base], is_mixed: false };
        let mut expected = skipped.map_or(start, |at| rows[at].after);
        for row in &rows[skipped.map_or(0, |at| at + 1)..] {
            expected = match identity(expected) == identity(before(row)) {
                true => row.after,
                false => replay.past_gap(expected, row, row.by.as_deref() == session),
            };
        }
        match expected.map(|side| replay.state(rows.first().map_or(&[], |it| &it.path), side)) {
            Some(None) => (self.now.clone(), true),
            expected => (expected.flatten(), replay.is_mixed),
        }
    }
}

struct Replay<'a> {
    engine: &'a Engine,
    /// Texts that are in memory here, and that the store may not have.
    known: Vec<Option<FileState>>,
    is_mixed: bool,
}

impl Replay<'_> {
    fn state(&self, path: &[u8], Side { hash, mode }: Side) -> Option<FileState> {
        let mut known = self.known.iter().flatten();
        let at_hand = known.clone().find(|it| it.content.hash == hash);
        at_hand.map(|it| FileState { mode, ..it.clone() }).or_else(|| {
            let recall = |known| self.engine.recall(path, hash, known);
            let content =
                known.find_map(|it| recall(Some(&it.content))).or_else(|| recall(None))?;
            Some(FileState { content, mode, blob: None })
        })
    }

    /// Applies the change of `row` to `expected`, when the row starts from another text because the
    /// command had changed the file first.
    fn past_gap(&mut self, expected: Option<Side>, row: &PathRow, is_own: bool) -> Option<Side> {
        let is_update = row.source.is_none() && row.before.is_some() && row.after.is_some();
        let sides = [expected, row.before, row.after]
            .map(|it| self.state(&row.path, it.filter(|_| is_update)?));
        let (mut is_whole, mut without) = (false, row.after);
        if let [Some(expected), Some(before), Some(after)] = sides {
            let bytes;
            (bytes, is_whole) =
                take_back([&expected, &before, &after].map(|it| &it.content.bytes[..]));
            let mode = if before.mode == after.mode { expected.mode } else { after.mode };
            let state = FileState { content: Content::new(bytes), mode, blob: None };
            without = Some(state.side());
            self.known.truncate(2);
            self.known.push(Some(state));
            if !is_whole && is_own {
                self.known.push(Some(expected));
            }
        }
        // If the session itself changed the command's lines, its change can count as part of the
        // command's.
        if !is_whole && is_own && is_update {
            return expected;
        }
        self.is_mixed |= !is_whole;
        without
    }
}

/// Takes the change from `old` to `new` back out of `later`. The flag says whether all of it could
/// be taken back.
fn take_back([old, new, later]: [&[u8]; 3]) -> (Vec<u8>, bool) {
    if let Ok(merged) = merge(new, old, &[], later, None) {
        return (merged.bytes, true);
    }
    let mut rest = later.to_vec();
    for span in text::spans(old, new).into_iter().take(MAX_RUNS) {
        let one = [&new[..span.new.start], &old[span.old], &new[span.new.end..]].concat();
        rest = merge(new, &one, &[], &rest, None).map_or(rest, |it| it.bytes);
    }
    (rest, false)
}
