//! Builds the error for an undo that cannot be made, saying where it collides and with whose later
//! changes.

use std::ops::Range;

use super::replay::{Failure, Replay};
use crate::api::{Detail, Error};
use crate::hash::Content;
use crate::ops::context::Context;
use crate::ops::explain::{Explain, place_in_words};
use crate::rules::authors::Authors;
use crate::rules::undo::Obstacle;
use crate::store::PathRow;
use crate::text::merge::Cause;
use crate::text::{Extent, changed_lines, extent};

/// How many of the later changes to one place are named.
const NAMED_CHANGES: usize = 3;
/// How many bytes of earlier texts are compared to find them.
const MAX_WORK: usize = 256 << 20;

fn start(context: &Context, failure: &Failure) -> Result<Box<Detail>, Error> {
    let shown = &context.work.files[failure.file].shown;
    let mut detail = Detail::about(shown, format!("Cannot undo change {}: ", failure.change));
    detail.message += &match failure.obstacle {
        Obstacle::Conflict(_) => format!("{shown} was changed since at the same place:\n"),
        Obstacle::Overtaken(how) => format!("{shown} {how}"),
        Obstacle::NotKept => {
            detail.message += &format!(
                "the history does not hold the earlier bytes of {shown}. Edit the file instead."
            );
            return Err(Error::InvalidRequest(detail));
        }
    };
    Ok(detail)
}

/// The error for an undo of one change, if it failed. The working set shows the files that it
/// collided with.
pub(super) fn of_change(context: &Context, replay: &Replay) -> Option<Error> {
    let refusal = |failure: &Failure| {
        let (mut detail, file) = (start(context, failure)?, failure.file);
        let is_own_path = replay.drafts[failure.draft].origin.is_none_or(|it| it == file);
        let after = failure.record.after.filter(|_| is_own_path).map(|side| side.hash);
        let (explain, moment) =
            (Explain { context, file, encoding: None }, (after, failure.change));
        if let Obstacle::Conflict(conflict) = &failure.obstacle {
            explain.list_collisions(&mut detail, conflict, moment);
        } else {
            let authors = explain.authors(moment);
            detail.message += &format!("{}.", authors.phrase(", by "));
            detail.by = Authors::sessions(&[authors]);
            detail.diff = after.and_then(|hash| explain.diff_since(&context.recall(file, hash)?));
        }
        detail.advise("Undo the later change first, or edit the file.");
        Ok(Error::Conflict(detail))
    };
    replay.failures.iter().map(|it| refusal(it).unwrap_or_else(|error| error)).reduce(Error::and)
}

/// The error for an undo of a task, if it failed. The task's own later changes may have moved or
/// removed the files, so this goes by the drafts.
pub(super) fn of_task(context: &Context, replay: &Replay) -> Option<Error> {
    let is_conflict = |it: &Failure| matches!(it.obstacle, Obstacle::Conflict(_));
    let mut failures: Vec<_> = replay.failures.iter().collect();
    failures.sort_by_key(|it| it.draft);
    let mut authors = Vec::new();
    let groups = failures.chunk_by(|a, b| a.draft == b.draft && is_conflict(a) && is_conflict(b));
    let refusal = |group: &[&Failure]| {
        let (first, mut detail) = (group[0], start(context, group[0])?);
        if is_conflict(first) {
            authors.extend(list_collisions(context, replay, group, &mut detail));
        } else {
            let path = [&context.work.files[first.file].path[..]];
            let paths =
                if first.text.is_some() { &replay.drafts[first.draft].paths } else { &path[..] };
            let later = replay.past.staying(paths, first.record.row, u64::MAX);
            let later = Authors::of_rows(later.iter().take(NAMED_CHANGES));
            detail.message += &format!("{}.", later.phrase(", by "));
            authors.push(later);
        }
        Ok(Error::Conflict(detail))
    };
    let mut error =
        groups.map(refusal).map(|it| it.unwrap_or_else(|error| error)).reduce(Error::and)?;
    if let Error::Conflict(detail) = &mut error {
        detail.by = Authors::sessions(&authors);
        detail.advise("Nothing was undone. Undo the later changes too, or edit the files.");
    }
    Some(error)
}

/// The lines that differ. If a run has as many lines in both texts, they are paired one by one, so
/// that a position can be traced through the run.
fn between(old: &Content, new: &Content) -> Vec<Extent> {
    let mut changed = Vec::new();
    for run in changed_lines(&old.bytes, &new.bytes, None).unwrap_or_default() {
        let pair = |(old, new)| Extent { old: old..old + 1, new: new..new + 1 };
        match run.old.len() == run.new.len() {
            true => changed.extend(run.old.zip(run.new).map(pair)),
            false => changed.push(run),
        }
    }
    changed
}

/// A collision. Its lines are numbered as in the text that the file had at its first failure.
struct Place<'a> {
    lines: Range<usize>,
    cause: Cause,
    /// The row that collides there.
    row: u64,
    hunks: &'a str,
    later: Vec<&'a PathRow>,
}

/// Lists where one file's changes collide, and gives the authors of each place.
fn list_collisions(
    context: &Context,
    replay: &Replay,
    failures: &[&Failure],
    detail: &mut Detail,
) -> Vec<Authors> {
    let (draft, past) = (&replay.drafts[failures[0].draft], &replay.past);
    let Some(text) = &failures[0].text else { return Vec::new() };
    let mut places: Vec<Place> = Vec::new();
    for failure in failures {
        let (Obstacle::Conflict(conflict), Some(own)) = (&failure.obstacle, &failure.text) else {
            continue;
        };
        let since = between(text, own);
        for collision in &conflict.collisions {
            let lines = extent::trace_back(&since, &collision.lines);
            let (cause, row, hunks) = (collision.cause, failure.record.row, &conflict.hunks[..]);
            if places.iter().all(|it| it.lines != lines) {
                places.push(Place { lines, cause, row, hunks, later: Vec::new() });
            }
        }
    }

    let oldest = places.last().map_or(u64::MAX, |place| place.row);
    let later = past.staying(&draft.paths, oldest, u64::MAX);
    for row in later.iter().take(MAX_WORK / text.bytes.len().max(1 << 16) + 1) {
        let Some([old, new]) = past.sides(row, draft.known.as_ref()) else { continue };
        let (changed, since) = (between(&old, &new), between(&new, text));
        for place in
            places.iter_mut().filter(|it| it.row < row.id && it.later.len() < NAMED_CHANGES)
        {
            let lines = extent::trace_back(&since, &place.lines);
            place
                .later
                .extend(changed.iter().any(|it| extent::touches(&it.new, &lines)).then_some(row));
        }
    }
    // A change that could not be taken back is still in the text, and makes earlier ones fail too.
    // Drop the collisions that have only that cause.
    for Failure { record, .. } in failures {
        if places.iter().all(|it| it.row >= record.row || !it.later.is_empty()) {
            break;
        }
        let recall = |hash| past.text((&record.path, record.row), hash, draft.known.as_ref());
        let Some(new) = record.after.and_then(|side| recall(side.hash)) else { continue };
        let since = between(&new, text);
        places.retain(|place| {
            let lines = extent::trace_back(&since, &place.lines);
            let is_own = record.summary.lines.iter().any(|it| extent::touches(&it.new, &lines));
            place.row >= record.row || !place.later.is_empty() || !is_own
        });
    }

    let entry = draft.origin.map(|id| &context.work.files[id]);
    let on_disk = entry.and_then(|it| it.now.as_ref()).map(|it| between(&it.content, text));
    let shown = &context.work.files[failures[0].file].shown;
    if let Some(entry) = entry.filter(|entry| entry.shown != *shown) {
        detail.message.pop();
        detail.message += &format!(" it is {} now.\n", entry.shown);
    }
    let mut hunks: Vec<_> = places.iter().map(|it| it.hunks).filter(|it| !it.is_empty()).collect();
    hunks.dedup();
    detail.diff =
        (!hunks.is_empty()).then(|| format!("--- a/{shown}\n+++ b/{shown}\n{}", hunks.concat()));
    places.sort_by_key(|place| place.lines.start);
    let list = |Place { lines, cause, later, .. }: Place| {
        let lines = extent::trace_back(on_disk.as_deref().unwrap_or_default(), &lines);
        let authors = Authors::of_rows(later.into_iter());
        let (place, by) = (place_in_words(&lines), authors.phrase(", changed by "));
        detail.message += &format!("- {place}{by}: {cause}.\n");
        detail.lines.push(lines.start as u64);
        authors
    };
    places.into_iter().map(list).collect()
}
