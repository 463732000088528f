//! Takes back one change, and keeps what was done to other lines since.

use std::sync::Arc;

use super::call::{Call, Op};
use super::caller::Kind;
use super::conclude::{FileChange, Knowledge};
use super::freshness::Demand;
use super::sheet::{Author, Node, Sheet};
use super::{Caller, Engine, NamedSessions};
use crate::api::{Detail, Error, FilesResult, OnStale, Result, UndoRequest};
use crate::disk::{Intent, is_executable, is_link};
use crate::hash::{Content, Hash};
use crate::store::{ChangeRecord, FileRecord, Filter, Side};
use crate::text::merge::{self, Conflict};
use crate::text::{Extent, delta};

impl Call {
    /// Finds the change to take back. Unlike other calls, making this one reads the store.
    pub fn undo(engine: &Engine, caller: &Arc<Caller>, request: &UndoRequest) -> Result<Self> {
        let change = engine.change_to_undo(caller, request.change)?;
        let mut call = Self::new(caller, Op::BeginTurn);
        for path in
            change.files.iter().flat_map(|file| [&file.path].into_iter().chain(&file.source))
        {
            call.target(engine, engine.absolute_path(path), Intent::ChangeEntry)?;
        }
        (call.op, call.dry_run) = (Op::Undo(change), request.dry_run);
        Ok(call)
    }
}

impl Engine {
    fn change_to_undo(&self, caller: &Caller, id: Option<u64>) -> Result<ChangeRecord> {
        let store = self.history_store().ok_or_else(|| {
            Error::invalid("There is nothing to undo: the history is turned off.")
        })?;
        let filter = Filter { limit: 1, with_deltas: true, ..Filter::default() };
        let (filter, missing) = match (id, caller.kind) {
            (Some(id), _) => (
                Filter { id: Some(id), ..filter },
                format!("The history has no change {id}. List the changes with history."),
            ),
            (None, Kind::Named(storage)) => {
                self.claim_now(caller)?;
                // An earlier process with this name may have been another agent.
                let run = (storage != NamedSessions::Shared).then_some(caller.run);
                let missing = "This session has no change to undo. To undo another, pass its id from history as `change`.";
                (Filter { by: caller.name(), run, undoable: true, ..filter }, missing.into())
            }
            (None, _) => {
                return Err(Error::invalid(
                    "Without a named session, undo needs the argument `change`. Take the id from the change's result, or from history.",
                ));
            }
        };
        match store.changes(&filter)?.pop() {
            Some(change) if change.undone => Err(already_undone(change.id)),
            Some(change) if !change.files.is_empty() => Ok(change),
            _ => Err(Error::invalid(missing)),
        }
    }
}

fn already_undone(id: u64) -> Error {
    Error::invalid(format!(
        "Change {id} is undone already. To bring it back, undo the undo by its id from history."
    ))
}

/// Why a change cannot be taken out of a file's text.
enum NotReverted {
    /// The history lacks the bytes.
    NotKept,
    /// The text after the change is not held, and its lines are not certain to be found.
    NotFound,
    Conflict(Conflict),
}

impl Sheet<'_> {
    pub fn undo(
        &mut self,
        author: &Author<'_>,
        change: &ChangeRecord,
        targets: &[usize],
    ) -> Result<FilesResult> {
        // Another undo of it may have come first in the queue.
        let filter = Filter { id: Some(change.id), limit: 1, ..Filter::default() };
        let stored = self
            .engine
            .history_store()
            .map(|store| store.changes(&filter))
            .transpose()?
            .unwrap_or_default();
        if stored.iter().any(|stored| stored.undone)
            || self.entries.changes.iter().any(|earlier| earlier.undoes == Some(change.id))
        {
            return Err(already_undone(change.id));
        }

        let mut targets = targets.iter().copied();
        let (mut changes, mut refusals) = (Vec::new(), Vec::new());
        let mut vacated = vec![false; self.slots.len()];
        for file in &change.files {
            let slot = targets.next().unwrap_or_default();
            let home = file.source.as_ref().and_then(|_| targets.next()).unwrap_or(slot);
            vacated[slot] |= file.after.is_some();
            match self.reverse(author, change.id, file, (slot, home)) {
                Ok(reversal) => changes.push(reversal),
                Err(refusal) => refusals.push(refusal),
            }
        }
        let homes = changes.iter().filter_map(|reversal| Some(reversal.to.as_ref()?.0));
        let taken = homes.filter(|home| self.slots[*home].now.is_some() && !vacated[*home]);
        refusals.extend(
            taken.map(|home| self.undo_conflict(author, change.id, None, home, "exists again")),
        );
        match refusals.into_iter().reduce(Error::and) {
            Some(refusal) => Err(refusal),
            None => Ok(self.conclude(author, changes, Some(change.id), Vec::new())),
        }
    }

    /// Takes back one file's part of change `id`. The file is in `slot`, and goes back `home`.
    fn reverse(
        &mut self,
        author: &Author<'_>,
        id: u64,
        file: &FileRecord,
        (slot, home): (usize, usize),
    ) -> Result<FileChange> {
        let mut reversal = FileChange::new(None, None, Knowledge::Unchanged);
        let Some(after) = file.after else {
            let before =
                file.before.and_then(|before| Some((before, self.recall(slot, before.hash)?)));
            let (before, content) = before.ok_or_else(|| self.not_kept(id, slot))?;
            return Ok(FileChange {
                to: Some((home, content.bytes)),
                mode: Some(before.mode),
                ..reversal
            });
        };
        let conflict =
            |sheet: &Self, why| sheet.undo_conflict(author, id, Some(after.hash), slot, why);
        let now = self.slots[slot].now.clone().filter(|now| now.is_link() == is_link(after.mode));
        let now = now.ok_or_else(|| conflict(self, "is gone"))?;
        self.require_writable(slot)?;
        let basis = self.assess(author, slot, Demand::default(), OnStale::Reject)?;
        (reversal.from, reversal.knowledge, reversal.rested_on_whole) =
            (Some(slot), Knowledge::from(&basis), basis.whole);
        let Some(before) = file.before else {
            return match now.content.hash == after.hash {
                true => Ok(reversal),
                false => {
                    Err(conflict(self, "was changed since it was created, and would be removed"))
                }
            };
        };
        let (bytes, matched) = self.revert(file, slot, before, after, &now).map_err(|why| match why {
            NotReverted::NotKept => self.not_kept(id, slot),
            NotReverted::NotFound => conflict(self, "was changed since, at or near the same lines"),
            NotReverted::Conflict(conflict) => {
                let report = self.report(slot, &conflict, (after.hash, id), None);
                let shown = &self.slots[slot].shown;
                let message = format!(
                    "Cannot undo change {id}: {shown} was changed since at the same place:{}\nUndo \
                     the later change first, or edit the file.",
                    report.list
                );
                let mut detail = Detail::about(shown, message);
                (detail.by, detail.diff, detail.lines) = (report.by, report.diff, report.lines);
                Error::Conflict(detail)
            }
        })?;
        let executable =
            Some(is_executable(before.mode)).filter(|it| *it != is_executable(after.mode));
        Ok(FileChange { to: Some((home, bytes)), matched, executable, ..reversal })
    }

    /// The file's bytes without the change, and the lines that taking it back rests on.
    fn revert(
        &self,
        file: &FileRecord,
        slot: usize,
        before: Side,
        after: Side,
        now: &Node,
    ) -> Result<(Arc<Vec<u8>>, Vec<Extent>), NotReverted> {
        if before.hash == after.hash {
            return Ok((now.content.bytes.clone(), Vec::new()));
        }
        let untouched = now.content.hash == after.hash;
        let Some(delta) = &file.delta else {
            // A file that was deleted and added again has its old text kept whole.
            let old = self.recall(slot, before.hash).filter(|_| untouched);
            return Ok((old.ok_or(NotReverted::NotKept)?.bytes, Vec::new()));
        };
        let Some(changed) =
            (if untouched { Some(now.content.clone()) } else { self.recall(slot, after.hash) })
        else {
            let reverted = delta::revert_within(delta, &now.content.bytes);
            return Ok((reverted.ok_or(NotReverted::NotFound)?.into(), Vec::new()));
        };
        let original = delta::backward(delta, &changed.bytes)
            .and_then(|bytes| Content::checked(bytes, before.hash))
            .ok_or(NotReverted::NotKept)?;
        let matched: Vec<_> = delta::matched(delta).iter().map(Extent::reversed).collect();
        if untouched {
            return Ok((original.bytes, matched));
        }
        let merged =
            merge::merge(&changed.bytes, &original.bytes, &matched, &now.content.bytes, None);
        merged.map(|it| (it.bytes.into(), it.extents)).map_err(NotReverted::Conflict)
    }

    fn undo_conflict(
        &self,
        author: &Author<'_>,
        id: u64,
        after: Option<Hash>,
        slot: usize,
        why: &str,
    ) -> Error {
        let shown = &self.slots[slot].shown;
        let blame = self.blame(author, slot, after, id);
        let message = format!(
            "Cannot undo change {id}: {shown} {why}{}. Undo the later change first, or edit the file.",
            blame.phrase()
        );
        let mut detail = Detail::about(shown, message);
        detail.by = blame.by();
        detail.diff = after
            .and_then(|hash| self.recall(slot, hash))
            .map(|changed| self.diff_since(slot, &changed, None));
        Error::Conflict(detail)
    }

    fn not_kept(&self, id: u64, slot: usize) -> Error {
        let shown = &self.slots[slot].shown;
        let message = format!(
            "Cannot undo change {id}: the history does not hold the earlier bytes of {shown}. Edit the file instead."
        );
        Error::InvalidRequest(Detail::about(shown, message))
    }
}
