//! Finds the changes that an undo request means, and refuses if the history leaves any doubt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::api::{Error, Result, UndoRequest, When};
use crate::caller::{Caller, NamedSessions};
use crate::engine::Engine;
use crate::rules::freshness::CallerKind;
use crate::rules::undo::task::{self, Selection};
use crate::rules::undo::{self, Doubt};
use crate::store::{ChangeRecord, FileRecord, Filter, Records};
use crate::terms::checked_note;

pub(super) const BY_ID: &str =
    "Pass the id of the change that you mean as `change`. History lists the ids.";
pub(super) const BY_IDS: &str = "Pass the ids that you mean as `changes`. History lists them.";
/// How many paths a message names.
const MAX_NAMED: usize = 20;

/// Returns what the request takes back, and whether that is a task instead of a single change.
pub(super) fn select(
    engine: &Engine,
    store: &dyn Records,
    caller: &Caller,
    request: &UndoRequest,
) -> Result<(Selection, bool)> {
    let ids: BTreeSet<u64> = request.changes.iter().copied().chain(request.change).collect();
    let is_range = request.since.is_some() || request.note.is_some();
    let range = match (ids.is_empty(), is_range) {
        (true, false) => vec![newest(engine, store, caller)?],
        (true, true) => own_range(engine, store, caller, request)?,
        (false, false) => {
            ids.iter().rev().map(|id| by_id(store, *id, true)).collect::<Result<_>>()?
        }
        (false, true) => {
            return Err(Error::invalid(
                "Ids cannot be combined with `since` or `note`. Give one or the other.",
            ));
        }
    };
    let is_task = is_range || ids.len() > 1;
    let resolve = |path: &PathBuf| engine.disk.roots.resolve_file_or_folder(path);
    let given = request.paths.iter().map(resolve).collect::<Result<Vec<_>>>()?;
    let mut is_used = vec![false; given.len()];
    let is_claimed = |file: &FileRecord| {
        let paths: Vec<_> =
            file.source.iter().chain([&file.path]).map(|it| engine.absolute_path(it)).collect();
        let has = |folder: &Path| paths.iter().any(|path| path.starts_with(folder));
        let named = given.iter().zip(&mut is_used).filter(|(path, _)| has(path));
        named.map(|(_, is_used)| *is_used = true).count() > 0 || !is_task
    };
    let targets_of = |id| {
        let change = store.changes(&Filter { id: Some(id), limit: 1, ..Filter::default() })?.pop();
        Ok(change.unwrap_or_default().targets)
    };
    let by_age = matches!(request.since, Some(When::Ago(_)));
    let selection = task::select(range, by_age, is_claimed, targets_of)?;
    if let Some(id) = selection.undone.first().filter(|_| !is_range) {
        return Err(already_undone(*id));
    }
    // Refuse a path that adds nothing, because the caller may think that it limits the undo.
    if let Some(unused) = is_used.iter().position(|is_used| !is_used) {
        return Err(Error::invalid(format!(
            "{} is not a file that this undo would skip. `paths` only adds skipped files, and \
             cannot limit an undo.",
            request.paths[unused].display()
        )));
    }
    Ok((selection, is_task))
}

/// The notice that names the files which a task leaves unchanged, if there are any.
pub(super) fn left_notice(engine: &Engine, left: &[Vec<u8>]) -> Option<String> {
    let named = left.iter().take(MAX_NAMED).map(|path| engine.disk.roots.shown_stored(path));
    let mut list = named.collect::<Vec<_>>().join(", ");
    if left.len() > MAX_NAMED {
        list += &format!(" and {} more", left.len() - MAX_NAMED);
    }
    (!left.is_empty()).then(|| {
        format!(
            "Someone else may have changed these files while a command ran, so they were not \
             taken back: {list}. To take them back too, give them as `paths`."
        )
    })
}

pub(super) fn by_id(store: &dyn Records, id: u64, with_deltas: bool) -> Result<ChangeRecord> {
    let filter = Filter { id: Some(id), limit: 1, with_deltas, ..Filter::default() };
    store.changes(&filter)?.pop().ok_or_else(|| no_change(id))
}

fn no_change(id: u64) -> Error {
    Error::invalid(format!("The history has no change {id}. List the changes with history."))
}

pub(super) fn already_undone(id: u64) -> Error {
    Error::invalid(format!(
        "Change {id} is undone already. To bring it back, undo the undo by its id from history."
    ))
}

/// Returns the filter for the caller's own changes, and the time of its last change that the
/// history may lack.
fn own<'a>(engine: &Engine, caller: &'a Caller, refusal: &str) -> Result<(Filter<'a>, u64)> {
    let Some(name) = caller.name().filter(|_| caller.kind == CallerKind::Named) else {
        return Err(Error::invalid(format!("Without a named session, {refusal}")));
    };
    caller.claim(engine)?;
    let unrecorded =
        caller.last_unrecorded(engine, crate::stamp::ago(engine.limits().store_age))?;
    // A session that lives only in memory is unrelated to others with the same name.
    let run = (caller.storage == NamedSessions::InMemory).then_some(caller.run.id);
    Ok((Filter { by: Some(name), run, with_deltas: true, ..Filter::default() }, unrecorded))
}

fn newest(engine: &Engine, store: &dyn Records, caller: &Caller) -> Result<ChangeRecord> {
    let (own, unrecorded) = own(engine, caller, &format!("undo has no default. {BY_ID}"))?;
    let change = store.changes(&Filter { undoable: true, limit: 1, ..own })?.pop();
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

/// All of the caller's changes that `since` and `note` choose, the newest first.
fn own_range(
    engine: &Engine,
    store: &dyn Records,
    caller: &Caller,
    request: &UndoRequest,
) -> Result<Vec<ChangeRecord>> {
    let (own, unrecorded) =
        own(engine, caller, &format!("undo cannot tell which changes are yours. {BY_IDS}"))?;
    let (name, note) = (own.by.unwrap_or_default(), checked_note(request.note.as_deref())?);
    if request.note.is_some() && note.is_none() {
        return Err(Error::invalid(
            "The argument `note` has no text. Give the note of the changes to undo.",
        ));
    }
    let (after, since) = request.since.map_or((0, 0), When::bounds);
    let range =
        store.changes(&Filter { after, since, note: note.as_deref(), limit: usize::MAX, ..own })?;

    // Ask what was lost after listing the range, so that a pruning between the two queries is
    // noticed.
    let lost = store.lost(name, note.as_deref())?;
    let start = match request.since {
        Some(_) => after,
        None => range.last().map_or(u64::MAX, |oldest| oldest.time),
    };
    if lost.own > after || lost.any > start || unrecorded > start {
        return Err(Error::invalid(format!(
            "The history may lack some of these changes, so none was undone. Give a later \
             `since`, or ids. {BY_IDS}"
        )));
    }
    // Refuse a number that is not a real id, because it could reach further back than was meant.
    if let Some(When::Change(id)) = request.since
        && (id == 0 || store.has_gap_after(after)?)
    {
        return Err(no_change(id));
    }
    let run = (caller.run.id, caller.run.started);
    match range.iter().find(|it| !it.undone && undo::doubt(it, run, 0).is_some()) {
        Some(earlier) => Err(Error::invalid(format!(
            "Change {} is from an earlier use of this session's name, perhaps by another agent. \
             Give its id as `since` to undo only later ones, or give ids. {BY_IDS}",
            earlier.id
        ))),
        None => Ok(range),
    }
}
