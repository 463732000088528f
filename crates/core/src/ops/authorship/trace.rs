//! Goes back through a file's changes from what it holds now, and weaves them.

use std::sync::Arc;

use super::lineage::Lineage;
use crate::api::{Detail, Error, Result};
use crate::engine::Engine;
use crate::fs::{Failure, Intent};
use crate::hash::{Content, Hash};
use crate::mode;
use crate::store::{Credit, PathRow, Side};
use crate::sys::Status;
use crate::text::delta;
use crate::text::weave::{Difference, Revision, Step, Weave};

/// How many bytes of earlier texts are rebuilt for one file.
const MAX_WORK: usize = 4 << 30;

/// A file at one moment, with its path as the store has it and its mode as git has it.
#[derive(Clone)]
pub(super) struct State {
    pub path: Vec<u8>,
    pub content: Content,
    pub mode: u32,
}

/// Tells a state from all others.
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

    /// What the disk has of `lineage`, and the status of that file.
    pub fn on_disk(engine: &Engine, lineage: &Lineage) -> Result<Option<(Self, Status)>> {
        let path = engine.absolute_path(&lineage.path);
        let (key, _) = engine.disk.roots.resolve(&path, Intent::ChangeEntry)?;
        // Behind a link to a folder is another file.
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

/// One change of the file. With no row, nothing recorded it.
pub(super) struct Traced {
    pub row: Option<PathRow>,
    difference: Difference,
    after: Identity,
}

/// A file's latest changes.
pub(super) struct Trace {
    /// The latest first.
    steps: Vec<Traced>,
    /// The file before them.
    start: Option<State>,
    /// How many of the lineage's rows they have.
    pub depth: usize,
    /// The history lacks a text that is needed to go further back.
    pub is_cut: bool,
    work: usize,
}

impl Trace {
    pub fn new(now: Option<State>) -> Self {
        Self { steps: Vec::new(), start: now, depth: 0, is_cut: false, work: 0 }
    }

    /// Goes back through the last `depth` changes. `known` is a text that the file may have had.
    pub fn extend(
        &mut self,
        engine: &Engine,
        lineage: &Lineage,
        depth: usize,
        known: Option<&Content>,
    ) -> Result<()> {
        let newest =
            self.steps.iter().rev().find_map(|it| it.row.as_ref()).map_or(u64::MAX, |row| row.id);
        for row in lineage
            .rows
            .iter()
            .rev()
            .filter(|row| row.id < newest)
            .take(depth.saturating_sub(self.depth))
        {
            self.is_cut = self.is_cut
                || self.work > MAX_WORK
                || self.step_back(engine, row, known)?.is_none();
            self.depth += usize::from(!self.is_cut);
        }
        Ok(())
    }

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
        let rebuilt = || {
            Content::checked(
                delta::backward(&delta?, &after.as_ref()?.content.bytes)?,
                row.before?.hash,
            )
        };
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

    /// The recorded change that is this step of the weave.
    pub fn row(&self, step: usize) -> Option<&PathRow> {
        self.steps.get(self.steps.len().checked_sub(step)?)?.row.as_ref()
    }

    pub fn rows(&self) -> impl Iterator<Item = &PathRow> {
        self.steps.iter().filter_map(|it| it.row.as_ref())
    }

    pub fn start(&self) -> Option<&State> {
        self.start.as_ref()
    }

    /// The session whose work a change is, unless that is only a guess.
    pub fn author(row: &PathRow) -> Option<Arc<str>> {
        row.by.clone().filter(|_| row.credit == Credit::Own)
    }

    /// The weave, with the lines of `head` marked, which was committed before `head_time`.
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
                // What came before such a step may have been taken back by it.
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
