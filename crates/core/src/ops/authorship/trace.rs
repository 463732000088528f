//! Rebuilds a file's earlier texts by going back from its current one, and replays the changes
//! between them into a weave.

use std::sync::Arc;

use super::lineage::Lineage;
use crate::api::{Detail, Error, Result};
use crate::engine::Engine;
use crate::fs::{Failure, Intent};
use crate::hash::{Content, Hash};
use crate::mode;
use crate::store::{Credit, PathRow, Side};
use crate::sys::Status;
use crate::text::weave::{Difference, Revision, Step, Weave};

/// At most this many bytes of earlier texts are rebuilt for one file.
const MAX_WORK: usize = 4 << 30;

/// A file at one moment, with its path as the store has it and its mode as git has it.
#[derive(Clone)]
pub(super) struct State {
    pub path: Vec<u8>,
    pub content: Content,
    pub mode: u32,
}

/// The path, hash and mode of a state, which are enough to compare two. `None` is a missing file.
type Identity = Option<(Vec<u8>, Hash, u32)>;

impl State {
    pub fn revision(&self) -> Revision<'_> {
        Revision {
            path: (&self.path).into(),
            bytes: (&*self.content.bytes).into(),
            mode: self.mode,
        }
    }

    pub fn identity(state: Option<&Self>) -> Identity {
        state.map(|it| (it.path.clone(), it.content.hash, it.mode))
    }

    /// Reads the lineage's file from disk. Returns `None` if it no longer exists.
    pub fn on_disk(engine: &Engine, lineage: &Lineage) -> Result<Option<(Self, Status)>> {
        let path = engine.absolute_path(&lineage.path);
        let (key, _) = engine.disk.roots.resolve(&path, Intent::ChangeEntry)?;
        // If a folder on the path has become a symbolic link, the path leads to a different file.
        if lineage.is_displaced || !key.is_folded() && key.path() != path {
            return Ok(None);
        }
        let loaded = match engine.disk.peek(&key).or_else(|_| engine.disk.peek(&key)) {
            Ok(loaded) => loaded,
            Err(Failure::Fatal(Error::NotAFile(_) | Error::NotFound(_))) => None,
            Err(Failure::Fatal(error)) => return Err(error),
            Err(Failure::Retry(reason)) => {
                return Err(Error::Busy(Detail::new(format!(
                    "Cannot read {}: {reason}. Try again.",
                    engine.disk.roots.shown(&key)
                ))));
            }
        };
        Ok(loaded.map(|it| {
            (
                Self {
                    path: lineage.path.clone(),
                    mode: mode::for_git(it.mode()),
                    content: Content::new(it.bytes),
                },
                it.status,
            )
        }))
    }
}

/// One change of the file. It has no row if it was made outside fileward.
pub(super) struct Traced {
    pub row: Option<PathRow>,
    difference: Difference,
    after: Identity,
}

/// A file's latest changes.
pub(super) struct Trace {
    /// The newest step comes first.
    steps: Vec<Traced>,
    /// The file as it was before the oldest step.
    start: Option<State>,
    /// How many of the lineage's rows the steps cover.
    pub depth: usize,
    /// Whether the history lacks a text that is needed to go further back.
    pub is_cut: bool,
    /// Whether the steps start from HEAD's text, and the older changes were skipped as committed.
    pub is_complete: bool,
    work: usize,
}

impl Trace {
    pub fn new(now: Option<State>) -> Self {
        Self { steps: Vec::new(), start: now, depth: 0, is_cut: false, is_complete: false, work: 0 }
    }

    /// Goes back through the last `depth` changes. If `head` is given, with the time of its commit,
    /// this stops as soon as only committed changes are left.
    pub fn extend(
        &mut self,
        engine: &Engine,
        lineage: &Lineage,
        depth: usize,
        head: Option<(&State, u64)>,
    ) -> Result<()> {
        let oldest =
            self.steps.iter().rev().find_map(|it| it.row.as_ref()).map_or(u64::MAX, |row| row.id);
        let older = &lineage.rows[..lineage.rows.partition_point(|row| row.id < oldest)];
        let mut rows = &older[older.len().saturating_sub(depth.saturating_sub(self.depth))..];
        while let [rest @ .., row] = rows
            && !self.is_cut
        {
            self.is_complete = head.is_some_and(|head| self.can_skip(rows, head));
            if self.is_complete {
                break;
            }
            let known = head.map(|(state, _)| &state.content);
            self.is_cut = self.work > MAX_WORK || self.step_back(engine, row, known)?.is_none();
            self.depth += usize::from(!self.is_cut);
            rows = rest;
        }
        Ok(())
    }

    /// Whether `older`, the rows before the steps, are plain changes that led straight to HEAD before
    /// it was committed. Replaying them is the main cost of a trace, and would show nothing new.
    ///
    /// An undo or a change with no author may bring back an older line, whose first author only those
    /// rows can tell. So nothing is skipped if there is one on either side.
    fn can_skip(&self, older: &[PathRow], (head, head_time): (&State, u64)) -> bool {
        let is_plain = |row: &PathRow| Self::author(row).is_some() && !row.is_undo;
        let key = |side: Option<Side>| side.map(|it| (it.hash, mode::for_git(it.mode)));
        State::identity(self.start.as_ref()) == State::identity(Some(head))
            && self.steps.iter().all(|step| step.row.as_ref().is_some_and(is_plain))
            && older
                .last()
                .is_some_and(|row| key(row.after) == Some((head.content.hash, head.mode)))
            && older
                .iter()
                .all(|row| is_plain(row) && row.time < head_time && row.path == head.path)
            && older.windows(2).all(|pair| key(pair[0].after) == key(pair[1].before))
    }

    /// Adds `row` as a step. Returns `None` if a text that it needs is no longer kept. `known` is a
    /// text that the file may have had.
    fn step_back(
        &mut self,
        engine: &Engine,
        row: &PathRow,
        known: Option<&Content>,
    ) -> Result<Option<()>> {
        let delta = engine.history().map(|store| store.delta(row.id)).transpose()?.flatten();
        let state = |path: &[u8], side: Option<Side>, near: Option<&Content>| {
            let Some(Side { hash, mode }) = side else { return Some(None) };
            let at_hand = [near, known].into_iter().flatten().find(|it| it.hash == hash).cloned();
            let content = at_hand.or_else(|| engine.recall(&row.path, hash, known.or(near)));
            Some(Some(State { path: path.into(), content: content?, mode: mode::for_git(mode) }))
        };
        let Some(after) = state(&row.path, row.after, self.start.as_ref().map(|it| &it.content))
        else {
            return Ok(None);
        };
        let rebuilt = || after.as_ref()?.content.before(&delta?, row.before?.hash);
        let rebuilt = rebuilt().or_else(|| after.as_ref().map(|it| it.content.clone()));
        let Some(before) =
            state(row.source.as_ref().unwrap_or(&row.path), row.before, rebuilt.as_ref())
        else {
            return Ok(None);
        };
        if State::identity(after.as_ref()) != State::identity(self.start.as_ref()) {
            self.push(None, after);
        }
        self.push(Some(row.clone()), before);
        Ok(Some(()))
    }

    fn push(&mut self, row: Option<PathRow>, before: Option<State>) {
        let after = std::mem::replace(&mut self.start, before);
        let [old, new] = [&self.start, &after].map(|state| state.as_ref().map(State::revision));
        self.work += new.as_ref().map_or(0, |it| it.bytes.len());
        self.steps.push(Traced {
            row,
            difference: Difference::between(old.as_ref(), new.as_ref()),
            after: State::identity(after.as_ref()),
        });
    }

    /// Finds the recorded change behind a step of the weave.
    pub fn row(&self, step: usize) -> Option<&PathRow> {
        self.steps.get(self.steps.len().checked_sub(step)?)?.row.as_ref()
    }

    pub fn rows(&self) -> impl Iterator<Item = &PathRow> {
        self.steps.iter().filter_map(|it| it.row.as_ref())
    }

    pub fn start(&self) -> Option<&State> {
        self.start.as_ref()
    }

    /// Returns the session that made a change, unless its author was only guessed.
    pub fn author(row: &PathRow) -> Option<Arc<str>> {
        row.by.clone().filter(|_| row.credit == Credit::Own)
    }

    /// Builds the weave, and marks the lines that `head` has. `head_time` is when that was committed.
    pub fn weave(
        &self,
        (head, head_time): (Option<&State>, u64),
        owner: impl Fn(&PathRow) -> Option<Arc<str>>,
    ) -> Weave {
        let identity = State::identity(head);
        let mut leads_to_head = false;
        let steps: Vec<_> = self
            .steps
            .iter()
            .map(|Traced { row, after, .. }| {
                let (owner, is_undo) =
                    (row.as_ref().and_then(&owner), row.as_ref().is_some_and(|it| it.is_undo));
                leads_to_head |= *after == identity;
                let is_committed = row
                    .as_ref()
                    .is_some_and(|it| it.is_committed || leads_to_head && it.time < head_time);
                // An undo or a change with no author may have reverted older steps, so those do not
                // count as committed just because they came before HEAD.
                leads_to_head &= owner.is_some() && !is_undo;
                Step { owner, is_undo, is_committed }
            })
            .collect();

        let mut weave = Weave::new(self.start.as_ref().map(State::revision).as_ref());
        let mut has_head = State::identity(self.start.as_ref()) == identity;
        weave.mark_as_head();
        for (traced, step) in self.steps.iter().zip(steps).rev() {
            weave.apply(step, traced.difference.clone());
            if traced.after == identity {
                weave.mark_as_head();
                has_head = true;
            }
        }
        if !has_head {
            weave.find_head(head.map(State::revision).as_ref());
        }
        weave
    }
}
