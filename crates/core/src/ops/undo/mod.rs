//! `undo` takes back changes, and keeps what was done to other lines since. Several changes that
//! are undone together are called a task.
//!
//! | module | job |
//! | --- | --- |
//! | `select` | finds the changes that a request means |
//! | `replay` | takes them back in memory, following moves and removals |
//! | `draft` | holds one file during the replay, and handles its formatting |
//! | `past` | looks up earlier texts, and the later changes that stay |
//! | `in_the_way` | handles a folder in the place of a file, and the reverse |
//! | `refusal` | explains a conflict, and names who caused it |
//! | `view` | updates what the session knows of a file that others have changed too |

mod draft;
mod in_the_way;
mod past;
mod refusal;
mod replay;
mod select;
mod view;

use std::collections::{HashMap, HashSet};

use self::in_the_way::{EmptyFolders, trade_places};
use self::past::Past;
use self::replay::Replay;
use self::select::{BY_ID, BY_IDS, already_undone, by_id};
use super::call_path::{Access, CallPath};
use super::context::Context;
use super::mutation::{ChangeOutput, Mutation, Plan};
use super::operation::Prepared;
use super::outcome::Outcome;
use super::visible::Visible;
use crate::api::{Detail, Error, Result, UndoRequest};
use crate::caller::Caller;
use crate::engine::Engine;
use crate::fs::Intent;
use crate::rules::undo::task::{self, Selection};
use crate::rules::working_set::FileId;
use crate::store::{ChangeRecord, Filter, Side, Target, Targets};
use crate::terms::Terms;

/// What an outcome takes back.
#[derive(Clone)]
pub(crate) struct Undoing {
    pub targets: Targets,
    /// The note of the changes, if they all have the same one.
    pub note: Option<String>,
    /// The targets that must still not be undone when the outcome is applied.
    in_force: Vec<Target>,
}

/// One way to take the changes back.
struct Route {
    /// The changes, newest first.
    changes: Vec<ChangeRecord>,
    /// For each file of those changes, its current path and the path that it goes back to, as
    /// indexes into the call's paths.
    places: Vec<[usize; 2]>,
}

struct Undo {
    route: Route,
    /// The longer route to try if `route` has a conflict. It also retraces undos that cancel out.
    detour: Option<Route>,
    undoing: Undoing,
    notice: Option<String>,
    is_task: bool,
    has_ids: bool,
    empty_folders: EmptyFolders,
}

impl<R: ChangeOutput> Mutation<R> {
    /// Finds the changes to take back. Unlike other preparations, this one reads the store.
    pub fn undo(
        engine: &Engine,
        (caller, terms): (&Caller, &Terms),
        request: &UndoRequest,
    ) -> Result<Prepared<Self>> {
        let store = engine.history().ok_or_else(|| {
            Error::invalid("There is nothing to undo: the history is turned off.")
        })?;
        let (Selection { changes, retraced, targets, in_force, mut left, .. }, is_task) =
            select::select(engine, store, caller, request)?;
        let retraced = retraced.filter(|changes| !trade_places(changes));
        let mut visible = Visible::new(engine, terms);
        left.retain(|path| visible.shows(path));
        let notice = select::left_notice(engine, &left);
        let Some(oldest) = retraced.as_ref().unwrap_or(&changes).last() else {
            let advice = notice.as_deref().unwrap_or("List the changes with history.");
            return Err(Error::invalid(format!("There is no such change left to undo. {advice}")));
        };

        let moves =
            Filter { moves: true, after: oldest.id, limit: usize::MAX, ..Filter::default() };
        let moves = if is_task { store.changes(&moves)? } else { Vec::new() };
        let (mut paths, mut indices) = (Vec::new(), HashMap::new());
        let mut route = |changes: Vec<ChangeRecord>| {
            let (relocated, mut places) = (task::relocated(&changes, &moves), Vec::new());
            for file in changes.iter().flat_map(|change| &change.files) {
                let at = relocated.get(&file.row).unwrap_or(&file.path);
                places.push([at, file.source.as_ref().unwrap_or(at)].map(|path| {
                    *indices.entry(path.clone()).or_insert_with(|| {
                        paths.push(engine.absolute_path(path));
                        paths.len() - 1
                    })
                }));
            }
            Route { changes, places }
        };
        let (route, detour) = (route(changes), retraced.map(route));
        let paths = paths.into_iter().map(|it| CallPath::resolve(engine, it, Intent::ChangeEntry));
        let paths = super::change::keep_apart(engine, paths.collect::<Result<_>>()?)?;
        let changes = &detour.as_ref().unwrap_or(&route).changes;
        for change in changes.iter().filter(|_| terms.permissions.limits_reads()) {
            // Check this before trying, because even a conflict would show the text of a file that
            // has since been moved to a hidden path.
            let part = visible.part_of(change.without_text(), true)?;
            if part.is_none_or(|part| part.files.len() < change.files.len()) {
                let message = format!(
                    "The policy does not let you read a file of change {}, so you cannot undo it.",
                    change.id
                );
                return Err(Error::PermissionDenied(Detail::new(message)));
            }
        }
        let note = route.changes.first().and_then(|newest| newest.note.clone());
        let note =
            note.filter(|note| route.changes.iter().all(|it| it.note.as_ref() == Some(note)));
        let (undoing, has_ids) = (Undoing { targets, note, in_force }, request.has_ids());
        let (oldest, is_dry_run) =
            (changes.last().map_or(0, |it| it.id), request.dry_run || R::IS_PROPOSAL);
        let empty_folders = EmptyFolders::at((engine, store), &paths, oldest, is_dry_run)?;
        let undo = Undo { route, detour, undoing, notice, is_task, has_ids, empty_folders };
        Ok(Self::of(Prepared::new(undo, paths), request.dry_run))
    }
}

impl Route {
    fn replay<'a>(&'a self, context: &'a Context, is_task: bool) -> Replay<'a> {
        let past = Past::new(context.engine, &self.changes);
        let mut replay = Replay::new(&context.work.files, past, is_task);
        let mut ids = self.places.iter().map(|place| place.map(|index| context.ids[index]));
        self.changes.iter().for_each(|change| replay.reverse(change, ids.by_ref()));
        replay
    }
}

impl Undoing {
    /// Fails if the targets cannot be taken back at this moment.
    pub(super) fn require_possible(&self, context: &Context) -> Result<()> {
        // Another undo of the same change may have come first in the queue.
        let unsaved = context.work.entries.changes.iter().flat_map(|it| &it.targets.changes);
        let unsaved: HashSet<_> = unsaved.map(|target| target.change).collect();
        for target in &self.in_force {
            let change = context.engine.history().map(|store| by_id(store, target.change, false));
            let files = change.transpose()?.unwrap_or_default().files;
            if unsaved.contains(&target.change)
                || files.iter().any(|file| file.undone && target.covers(file.row))
            {
                return Err(already_undone(target.change));
            }
        }
        // Under a lock, a file may have changes that are not recorded yet. The undo's record must
        // not come before theirs.
        let is_recorded = |file: &FileId| {
            let latest = context.changes_since(*file, (None, 0), 1, false).pop();
            latest.and_then(|change| change.after) == context.work.files[*file].hash()
        };
        match context.attempt.is_under_lock() && !context.ids.iter().all(is_recorded) {
            true => Err(inside_lock("Undo this change after the lock has ended.")),
            false => Ok(()),
        }
    }
}

/// The error for an undo inside a lock, where changes are recorded only when the lock ends.
fn inside_lock(advice: &str) -> Error {
    Error::invalid(format!(
        "Inside a lock, the history does not have the latest changes yet. {advice}"
    ))
}

impl Plan for Undo {
    fn access(&self) -> Access {
        let mode = |side: Option<Side>| side.map(|side| side.mode);
        let changes = &self.detour.as_ref().unwrap_or(&self.route).changes;
        let mut files = changes.iter().flat_map(|change| &change.files);
        match files.any(|file| mode(file.before) != mode(file.after)) {
            true => Access::Restructure,
            false => Access::Create,
        }
    }

    fn before_locking(&mut self, engine: &Engine, _: &[CallPath]) {
        self.empty_folders.remove(engine);
    }

    fn plan(&mut self, context: &mut Context) -> Result<Outcome> {
        if context.attempt.is_under_lock() && !self.has_ids {
            return Err(inside_lock(if self.is_task { BY_IDS } else { BY_ID }));
        }
        self.undoing.require_possible(context)?;

        let (files, mut replay) = (&context.work.files, self.route.replay(context, self.is_task));
        if let Some(detour) = self.detour.as_ref().filter(|_| !replay.failures.is_empty()) {
            let detour = Some(detour.replay(context, true)).filter(|it| it.failures.is_empty());
            replay = detour.unwrap_or(replay);
        }
        let mut outcome = Outcome::default();
        for draft in &replay.drafts {
            let Some(entry) = draft.origin.map(|id| &files[id]) else { continue };
            entry.require_writable()?;
            outcome.notices.extend(draft.keeps_formatting.then(|| {
                format!("In {}, formatting stays where the lines were edited since.", entry.shown)
            }));
        }
        let refusal = if self.is_task { refusal::of_task } else { refusal::of_change };
        if let Some(error) = refusal(context, &replay) {
            return Err(error);
        }

        for change in replay.net() {
            let basis = change.from.map(|file| context.fresh_basis(file)).unwrap_or_default();
            outcome.add(&context.work.files, change, basis.knowledge(), basis.whole);
        }
        view::follow(context, &mut outcome, &self.route.changes);
        // A task that changes no file gets no history entry. So it must not mark its changes as
        // undone, because nothing could then bring them back.
        if self.is_task && outcome.files.iter().all(|file| file.is_unchanged()) {
            outcome.notices.push("Together these changes make no difference.".into());
        } else {
            outcome.undoes = Some(self.undoing.clone());
        }
        outcome.notices.extend(self.notice.clone());
        Ok(outcome)
    }
}
