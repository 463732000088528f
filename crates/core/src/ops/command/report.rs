//! Builds the result of a command and its notices, leaving out the files that the session's policy
//! hides.

use std::collections::HashSet;

use super::record::{Group, Saved};
use super::{Ended, Runner};
use crate::api::{Action, Attribution, CommandFile, CommandResult, HitWork};
use crate::engine::Engine;
use crate::ops::visible::Visible;
use crate::store::Credit;
use crate::sys::path_bytes;

/// The most files that a notice names.
const MAX_NAMED: usize = 10;

pub(super) fn report(
    engine: &Engine,
    runner: &Runner,
    saved: Saved,
    has_moved_head: bool,
) -> Ended {
    let (roots, mut visible) = (&engine.disk.roots, Visible::new(engine, runner.terms));
    let ids = |wanted: &dyn Fn(&Group) -> bool| -> Vec<u64> {
        saved.changes.iter().filter(|it| wanted(&it.0)).map(|it| it.1.id).collect()
    };
    let [change, unknown_change] =
        [true, false].map(|has_author| ids(&|it| it.has_author == has_author).first().copied());
    let [obstacles, others] = [true, false].map(|is_in_the_way| {
        let ids = ids(&|it| it.is_in_the_way == is_in_the_way);
        ids.iter().map(|id| format!("change {id}")).collect::<Vec<_>>().join(" and ")
    });
    let mut result = CommandResult { change, unknown_change, ..CommandResult::default() };
    for (group, record) in saved.changes {
        for file in visible.paths_of(record).into_iter().flat_map(|it| it.files) {
            let action = match (file.before, file.after, &file.source) {
                (_, None, _) => Action::Delete,
                (None, ..) => Action::Add,
                (.., Some(_)) => Action::Move,
                _ => Action::Update,
            };
            let attribution = match file.credit {
                _ if !group.has_author => Attribution::Unknown,
                Credit::Own => Attribution::Own,
                Credit::Unclaimed => Attribution::Unclaimed,
                Credit::Git => Attribution::Git,
            };
            let (path, from) =
                (roots.shown_stored(&file.path), file.source.map(|it| roots.shown_stored(&it)));
            result.files.push(CommandFile { path, action, from, attribution });
        }
    }
    result.files.sort_by(|a, b| a.path.cmp(&b.path));

    let mut shown = |paths: Vec<Vec<u8>>| -> Vec<String> {
        paths.iter().filter(|it| visible.shows(it)).map(|it| roots.shown_stored(it)).collect()
    };
    let mut losses = Vec::new();
    for (by, paths) in saved.remarks.hit {
        let paths = shown(Vec::from_iter(paths));
        if !paths.is_empty() {
            losses.push(format!(
                "of {} in {}",
                by.as_deref().unwrap_or("no known session"),
                list(&paths)
            ));
            result.hit.push(HitWork { by: by.as_deref().map(String::from), paths });
        }
    }
    if !losses.is_empty() {
        result.notices.push(format!(
            "The command removed or replaced uncommitted work {}. To bring it back, undo {others}.",
            losses.join("; ")
        ));
    }
    if !obstacles.is_empty() {
        result.notices.push(format!(
            "A file and a folder have traded places. To take that back, first undo {obstacles}, \
             and then undo {others}."
        ));
    }
    let with = |attribution| -> Vec<String> {
        result
            .files
            .iter()
            .filter(|it| it.attribution == attribution)
            .map(|it| it.path.clone())
            .collect()
    };
    let (unclaimed, unknown) = (with(Attribution::Unclaimed), with(Attribution::Unknown));
    let with_git_part: HashSet<_> =
        shown(Vec::from_iter(saved.remarks.with_git_part)).into_iter().collect();
    let (with_git_part, unclaimed): (Vec<_>, Vec<_>) =
        unclaimed.into_iter().partition(|it| with_git_part.contains(it));
    if !with_git_part.is_empty() && runner.caller.name().is_some() {
        result.notices.push(format!(
            "git may have brought in or wiped out lines in {}, and those cannot be told from this \
             session's. A commit takes these files only if it is given their paths. To avoid \
             this, run git in a command of its own.",
            list(&with_git_part)
        ));
    }
    if !unclaimed.is_empty() && runner.caller.name().is_some() {
        result.notices.push(format!(
            "These files changed too, but the command does not name them and you had not read \
             them: {}. A commit takes them only if it is given their paths.",
            list(&unclaimed)
        ));
    }
    if let Some(id) = unknown_change.filter(|_| !unknown.is_empty()) {
        result.notices.push(format!(
            "Another session's command ran at the same time, so change {id} has no author: {}.",
            list(&unknown)
        ));
    }
    for (reason, names) in saved.remarks.skipped {
        let paths =
            shown(names.iter().map(|it| path_bytes(&roots.relative(it.path())).into()).collect());
        if !paths.is_empty() {
            result.notices.push(format!(
                "Undo cannot take back all that happened to {}: {reason}.",
                list(&paths)
            ));
        }
    }
    if has_moved_head {
        let recorded = match change {
            Some(id) => format!(
                "The other changes are recorded as change {id}. Undoing it gives its files their \
                 earlier text, which may revert lines of the new HEAD."
            ),
            None => "No change of this session was recorded, so an undo with no id would take \
                     back an earlier one."
                .into(),
        };
        result.notices.push(format!(
            "HEAD has moved, and undo does not move it back. Use git for that. {recorded}"
        ));
    }
    (result, saved.stamps)
}

pub(super) fn list(paths: &[String]) -> String {
    let named = paths[..paths.len().min(MAX_NAMED)].join(", ");
    match paths.len().saturating_sub(MAX_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
