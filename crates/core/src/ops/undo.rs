//! `undo`: takes back one change, and keeps what was done to other lines since.

use super::call_path::{Access, CallPath};
use super::context::Context;
use super::explain::Explain;
use super::mutation::{Mutation, Plan};
use super::operation::Prepared;
use super::outcome::Outcome;
use super::visible::Visible;
use crate::api::{Detail, Error, Result, UndoRequest};
use crate::caller::{Caller, NamedSessions};
use crate::engine::Engine;
use crate::fs::Intent;
use crate::hash::Hash;
use crate::rules::authors::Authors;
use crate::rules::freshness::CallerKind;
use crate::rules::undo::{self, Doubt, Obstacle};
use crate::rules::working_set::FileId;
use crate::store::{ChangeRecord, Filter, Records, Side};
use crate::terms::Terms;

const BY_ID: &str = "Pass the id of the change that you mean as `change`. History lists the ids.";

/// Takes back one change. Its paths are each file's, followed by its source if it was moved.
struct Undo {
    change: ChangeRecord,
    is_default: bool,
}

impl<R> Mutation<R> {
    /// Finds the change to take back. Unlike other preparations, this one reads the store.
    pub fn undo(
        engine: &Engine,
        (caller, terms): (&Caller, &Terms),
        request: &UndoRequest,
    ) -> Result<Prepared<Self>> {
        let store = engine.history().ok_or_else(|| {
            Error::invalid("There is nothing to undo: the history is turned off.")
        })?;
        let change = match request.change {
            Some(id) => by_id(store, id, true)?,
            None => newest(engine, store, caller)?,
        };
        let paths =
            change.files.iter().flat_map(|file| [&file.path].into_iter().chain(&file.source));
        let paths = paths
            .map(|path| CallPath::resolve(engine, engine.absolute_path(path), Intent::ChangeEntry));
        let paths = super::change::keep_apart(engine, paths.collect::<Result<_>>()?)?;
        if terms.permissions.limits_reads() {
            // Even a refusal would show the text of a file that has been moved out of sight since.
            let visible = Visible::new(engine, terms).part_of(change.clone(), true)?;
            if visible.is_none_or(|visible| visible.files.len() < change.files.len()) {
                let message = format!(
                    "The policy does not let you read a file of change {}, so you cannot undo it.",
                    change.id
                );
                return Err(Error::PermissionDenied(Detail::new(message)));
            }
        }
        let undo = Undo { change, is_default: request.change.is_none() };
        Ok(Self::of(Prepared::new(undo, paths), request.dry_run))
    }
}

impl Undo {
    fn refusal(
        &self,
        context: &Context,
        file: FileId,
        after: Option<Hash>,
        obstacle: Obstacle,
    ) -> Error {
        let (id, shown) = (self.change.id, &context.work.files[file].shown);
        let (explain, moment) = (Explain { context, file, encoding: None }, (after, id));
        let mut detail = Detail::about(shown, format!("Cannot undo change {id}: "));
        match obstacle {
            Obstacle::NotKept => {
                detail.message += &format!(
                    "the history does not hold the earlier bytes of {shown}. Edit the file instead."
                );
                return Error::InvalidRequest(detail);
            }
            Obstacle::Conflict(conflict) => {
                detail.message += &format!("{shown} was changed since at the same place:\n");
                explain.list_collisions(&mut detail, &conflict, moment);
            }
            Obstacle::Overtaken(how) => {
                let authors = explain.authors(moment);
                detail.message += &format!("{shown} {how}{}.", authors.phrase(", by "));
                detail.by = Authors::sessions(&[authors]);
                detail.diff =
                    after.and_then(|hash| explain.diff_since(&context.recall(file, hash)?));
            }
        }
        detail.advise("Undo the later change first, or edit the file.");
        Error::Conflict(detail)
    }
}

/// Refuses to take back the change `id` at this moment.
pub(super) fn require_undoable(context: &Context, id: u64, is_default: bool) -> Result<()> {
    // Another undo of it may have come first in the queue.
    context.engine.history().map(|store| by_id(store, id, false)).transpose()?;
    if context.work.entries.changes.iter().any(|earlier| earlier.undoes == Some(id)) {
        return Err(already_undone(id));
    }
    // What changes under a lock is recorded only at its end. Until then the session's newest
    // change is not known, and an undo's record must not skip over what is still to be recorded.
    let is_recorded = |file: &FileId| {
        let latest = context.changes_since(*file, (None, 0), 1, false).pop();
        latest.and_then(|change| change.after) == context.work.files[*file].hash()
    };
    let advice = match context.attempt.is_under_lock() {
        true if is_default => BY_ID,
        true if !context.ids.iter().all(is_recorded) => {
            "Undo this change after the lock has ended."
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!(
        "Inside a lock, the history does not have the latest changes yet. {advice}"
    )))
}

fn by_id(store: &dyn Records, id: u64, with_deltas: bool) -> Result<ChangeRecord> {
    match store.changes(&Filter { id: Some(id), limit: 1, with_deltas, ..Filter::default() })?.pop()
    {
        Some(change) if change.undone => Err(already_undone(id)),
        Some(change) if !change.files.is_empty() => Ok(change),
        _ => Err(Error::invalid(format!(
            "The history has no change {id}. List the changes with history."
        ))),
    }
}

fn newest(engine: &Engine, store: &dyn Records, caller: &Caller) -> Result<ChangeRecord> {
    let Some(name) = caller.name().filter(|_| caller.kind == CallerKind::Named) else {
        return Err(Error::invalid(format!(
            "Without a named session, undo has no default. {BY_ID}"
        )));
    };
    caller.claim(engine)?;
    let unrecorded =
        caller.last_unrecorded(engine, crate::stamp::ago(engine.limits().store_age))?;
    // A session in memory has nothing to do with others that use its name.
    let run = (caller.storage == NamedSessions::InMemory).then_some(caller.run.id);
    let filter = Filter {
        by: Some(name),
        run,
        undoable: true,
        limit: 1,
        with_deltas: true,
        ..Filter::default()
    };
    let change = store.changes(&filter)?.pop();
    let problem = match change
        .as_ref()
        .map(|it| undo::doubt(it, (caller.run.id, caller.run.started), unrecorded))
    {
        Some(None) => return Ok(change.unwrap_or_default()),
        Some(Some(Doubt::Unrecorded)) => {
            "This session's newest change may be missing from the history, or is still under way."
        }
        None | Some(Some(Doubt::AnotherRun)) => "This session has no change to undo.",
    };
    Err(Error::invalid(format!("{problem} {BY_ID}")))
}

fn already_undone(id: u64) -> Error {
    Error::invalid(format!(
        "Change {id} is undone already. To bring it back, undo the undo by its id from history."
    ))
}

impl Plan for Undo {
    fn access(&self) -> Access {
        let mode = |side: Option<Side>| side.map(|side| side.mode);
        match self.change.files.iter().any(|file| mode(file.before) != mode(file.after)) {
            true => Access::Restructure,
            false => Access::Create,
        }
    }

    fn plan(&mut self, context: &mut Context) -> Result<Outcome> {
        let id = self.change.id;
        require_undoable(context, id, self.is_default)?;

        let (mut outcome, mut refusals) =
            (Outcome { undoes: Some(id), ..Outcome::default() }, Vec::new());
        let (mut ids, mut homes) = (context.ids.iter().copied(), Vec::new());
        let mut is_taken = context.work.files.map(|_, entry| entry.now.is_some());
        for record in &self.change.files {
            let Some(file) = ids.next() else { break };
            let home = record.source.as_ref().and_then(|_| ids.next()).unwrap_or(file);
            // An undo moves only a fresh stamp along.
            let basis = record.after.map(|_| context.fresh_basis(file)).unwrap_or_default();
            let entry = &context.work.files[file];
            if record.after.is_some() {
                entry.require_writable()?;
                is_taken[file] = false;
            }
            homes.extend(record.before.map(|_| home));
            match undo::reverse(record, entry.now.as_ref(), (file, home), |hash| {
                context.recall(file, hash)
            }) {
                Ok(reversal) => {
                    outcome.add(&context.work.files, reversal, basis.knowledge(), basis.whole)
                }
                Err(obstacle) => refusals.push(self.refusal(
                    context,
                    file,
                    record.after.map(|it| it.hash),
                    obstacle,
                )),
            }
        }
        let taken = homes.into_iter().filter(|home| is_taken[*home]);
        refusals
            .extend(taken.map(|home| {
                self.refusal(context, home, None, Obstacle::Overtaken("exists again"))
            }));
        refusals.into_iter().reduce(Error::and).map_or_else(|| Ok(outcome), Err)
    }
}
