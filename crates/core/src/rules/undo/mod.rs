//! The rules of undo: whether a session's newest change is known for certain, and what a file looks
//! like with a change taken back.

pub mod task;

use super::working_set::{File, FileChange, FileId};
use crate::hash::{Content, Hash};
use crate::mode::{is_executable, is_link};
use crate::store::{ChangeRecord, FileRecord};
use crate::text::merge::{self, Conflict};
use crate::text::{Extent, changed_lines, delta, extent, layout};

/// Why a change cannot be taken back in one of its files.
#[derive(Debug, PartialEq)]
pub(crate) enum Obstacle {
    /// The history lacks the earlier bytes.
    NotKept,
    /// A later event is in the way. The string completes a sentence that starts with the file's
    /// name.
    Overtaken(&'static str),
    Conflict(Conflict),
}

/// Why the newest change that is recorded for a session may not be the one that its caller means.
#[derive(Debug, PartialEq)]
pub(crate) enum Doubt {
    /// Models reuse names, so an earlier process with this name may have been another agent.
    AnotherRun,
    Unrecorded,
}

/// Returns why `change` may not be the caller's newest change, or `None` if it certainly is.
///
/// `run` identifies the caller's process, which began at `started`. A command has run 0. It may
/// undo any change under its session's name, and its changes count as the work of a server that was
/// running under that name. `unrecorded` is when the session last made a change that the history
/// may lack.
pub(crate) fn doubt(
    change: &ChangeRecord,
    (run, started): (u64, u64),
    unrecorded: u64,
) -> Option<Doubt> {
    match change.run {
        _ if unrecorded > change.time => Some(Doubt::Unrecorded),
        _ if run == 0 => None,
        0 if change.time >= started => None,
        maker => (maker != run).then_some(Doubt::AnotherRun),
    }
}

/// Takes back `record` in the file `now`, whose current path is `at` and whose earlier path is
/// `home`. `recall` looks up an earlier text by its hash.
pub(crate) fn reverse(
    record: &FileRecord,
    now: Option<&File>,
    (at, home): (FileId, FileId),
    recall: impl Fn(Hash) -> Option<Content>,
) -> Result<FileChange, Obstacle> {
    let Some(after) = record.after else {
        let before = record.before.ok_or(Obstacle::NotKept)?;
        let bytes = recall(before.hash).ok_or(Obstacle::NotKept)?.bytes;
        return Ok(FileChange {
            to: Some((home, bytes)),
            mode: Some(before.mode),
            ..FileChange::default()
        });
    };
    let now = now.filter(|now| now.is_link() == is_link(after.mode));
    let now = &now.ok_or(Obstacle::Overtaken("is gone"))?.content;
    let (reversal, is_untouched) =
        (FileChange { from: Some(at), ..FileChange::default() }, now.hash == after.hash);
    let Some(before) = record.before else {
        let obstacle =
            Obstacle::Overtaken("was changed since it was created, and would be removed");
        return if is_untouched { Ok(reversal) } else { Err(obstacle) };
    };
    let (bytes, matched) = match &record.delta {
        _ if before.hash == after.hash => (now.bytes.clone(), Vec::new()),
        // A file that was deleted and added again has its old text kept whole.
        None => (
            recall(before.hash).filter(|_| is_untouched).ok_or(Obstacle::NotKept)?.bytes,
            Vec::new(),
        ),
        Some(delta) => match if is_untouched { Some(now.clone()) } else { recall(after.hash) } {
            Some(changed) => {
                let original = changed.before(delta, before.hash).ok_or(Obstacle::NotKept)?.bytes;
                let matched: Vec<_> = delta::matched(delta).iter().map(Extent::reversed).collect();
                match is_untouched {
                    true => (original, matched),
                    false => merge::merge(&changed.bytes, &original, &matched, &now.bytes, None)
                        .map(|merged| (merged.bytes.into(), merged.extents))
                        .map_err(Obstacle::Conflict)?,
                }
            }
            None => {
                let obstacle = Obstacle::Overtaken(
                    "was changed since, and the place of this change cannot be found for certain",
                );
                (delta::revert_within(delta, &now.bytes).ok_or(obstacle)?.into(), Vec::new())
            }
        },
    };
    Ok(FileChange { to: Some((home, bytes)), matched, executable: executable(record), ..reversal })
}

/// Whether the file was executable before, if `record` changed that.
fn executable(record: &FileRecord) -> Option<bool> {
    let [before, after] = [record.before?, record.after?].map(|side| is_executable(side.mode));
    (before != after).then_some(before)
}

/// A second try for an edit that [`reverse`] found in conflict. It takes back the edit's content,
/// but leaves its formatting in lines that have changed since. Returns `None` if the edit changed
/// no formatting.
pub(crate) fn reverse_loosely(
    record: &FileRecord,
    now: &File,
    home: FileId,
    recall: impl Fn(Hash) -> Option<Content>,
) -> Option<Result<FileChange, Obstacle>> {
    let (delta, new) = (record.delta.as_ref()?, recall(record.after?.hash)?.bytes);
    let old = delta::backward(delta, &new)?;
    let parts = Some(layout::parts(&old, &new)).filter(|it| !it.formatting.is_empty())?;
    let (formatted, _) = layout::take_back([&old, &new], &parts.content, &new);
    let changed = changed_lines(&formatted, &new, None)?;
    let matched = delta::matched(delta)
        .into_iter()
        .map(|it| Extent { new: extent::trace_back(&changed, &it.new), old: it.new });
    let has_content = |it: &Extent| changed.iter().any(|own| extent::touches(&own.new, &it.old));
    let matched: Vec<_> = matched.filter(has_content).collect();
    let merged = merge::merge(&new, &formatted, &matched, &now.content.bytes, None);
    Some(merged.map_err(Obstacle::Conflict).map(|merged| {
        let (bytes, _) = layout::take_back([&old, &new], &parts.formatting, &merged.bytes);
        let (to, executable) = (Some((home, bytes.into())), executable(record));
        FileChange { to, executable, ..FileChange::default() }
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::working_set::WorkingSet;
    use crate::text;

    /// Undoes the change from `before` to `after` in a file that holds `now`.
    fn undo(
        before: Option<&str>,
        after: &str,
        now: Option<&str>,
    ) -> Result<Option<Vec<u8>>, Obstacle> {
        let texts = WorkingSet::of(&[before, Some(after), now]);
        let [old, new, now] = [0, 1, 2].map(|index| texts.0[index].now.as_ref());
        let bytes = [before.unwrap_or(""), after].map(str::as_bytes);
        let delta = Some(delta::encode(bytes[0], bytes[1], &text::spans(bytes[0], bytes[1]), &[]));
        let (before, after) = (old.map(File::side), new.map(File::side));
        let record = FileRecord { before, after, delta, ..FileRecord::default() };
        let reversal =
            reverse(&record, now, (FileId(0), FileId(0)), |_| Some(new?.content.clone()))?;
        Ok(reversal.to.map(|(_, bytes)| bytes.to_vec()))
    }

    #[test]
    fn later_changes_stay_or_stand_in_the_way() {
        assert_eq!(undo(Some("a\nb\n"), "A\nb\n", Some("A\nB\n")), Ok(Some(b"a\nB\n".to_vec())));
        assert!(matches!(undo(Some("a\n"), "A\n", Some("X\n")), Err(Obstacle::Conflict(_))));
        assert_eq!(undo(Some("a\n"), "A\n", None), Err(Obstacle::Overtaken("is gone")));
        assert_eq!(undo(None, "new\n", Some("new\n")), Ok(None));
        assert!(matches!(undo(None, "new\n", Some("new\nmore\n")), Err(Obstacle::Overtaken(_))));
    }

    #[test]
    fn only_the_callers_own_change_with_nothing_unrecorded_after_it_is_sure() {
        let judge = |run, time, unrecorded| {
            doubt(&ChangeRecord { run, time, ..Default::default() }, (7, 10), unrecorded)
        };
        assert_eq!([judge(7, 20, 19), judge(0, 20, 0)], [None, None]);
        assert_eq!(
            [judge(8, 20, 0), judge(0, 9, 0)],
            [Some(Doubt::AnotherRun), Some(Doubt::AnotherRun)]
        );
        assert_eq!(judge(7, 20, 21), Some(Doubt::Unrecorded));
    }
}
