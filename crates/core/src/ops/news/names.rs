//! Warns when one change removes a name, such as a function's, and another begins to use it. Two
//! such changes merge cleanly and still break the code.

use std::time::Duration;

use super::Telling;
use crate::fs::Intent;
use crate::ops::findings::{ChangedText, Findings};
use crate::ops::visible::Visible;
use crate::rules::authors::NO_SESSION;
use crate::stamp::ago;
use crate::text::names::{self, Name};
use crate::text::{self, Span, delta};
use crate::told::{Removal, Told};

/// The most notices in one reply.
const MAX_NOTICES: usize = 5;
/// The most removed names that one reply looks for.
pub(super) const MAX_NAMES: usize = 256;
/// The most changed text of one file that is searched for names.
const MAX_BYTES: usize = 256 << 10;
/// How far back others' changes count as made at the same time.
const WINDOW: Duration = Duration::from_secs(24 * 60 * 60);
const PROSE_AND_DATA: [&str; 13] = [
    "adoc", "csv", "json", "jsonl", "lock", "log", "md", "rst", "svg", "toml", "txt", "yaml", "yml",
];

impl ChangedText {
    pub fn new(path: &[u8], [old, new]: [&[u8]; 2], spans: &[Span], removed: Vec<Name>) -> Self {
        Self { path: path.into(), sides: text::changed_sides(old, new, spans, MAX_BYTES), removed }
    }

    pub fn size(&self) -> usize {
        self.sides.iter().map(Vec::len).sum()
    }
}

/// For each file of a change, the names that the change removes there and does not define in
/// another of its files.
pub(in crate::ops) fn removed_names(files: &[([&[u8]; 2], &[Span])]) -> Vec<Vec<Name>> {
    let mut removed: Vec<_> =
        files.iter().map(|([old, new], spans)| names::removed(old, new, spans)).collect();
    if files.len() > 1 && removed.iter().any(|names| !names.is_empty()) {
        let added: foldhash::HashSet<_> =
            files.iter().flat_map(|([_, new], spans)| names::added(new, spans)).collect();
        for names in &mut removed {
            names.retain(|name| name.is_local || !added.contains(name.text.as_bytes()));
        }
    }
    removed
}

/// The notices about names for one reply. `removals` are the names that others have removed since
/// the caller's last reply.
pub(super) fn notices(
    reply: &Telling,
    told: &mut Told,
    findings: &Findings,
    removals: &[Removal],
) -> Vec<String> {
    let mut notices = uses_of_removed(reply, told, findings);
    notices.extend(removals_of_used(reply, findings));
    // The history has the caller's present change by now, so a use may be found twice.
    for notice in removals_by_others(reply, findings, removals) {
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }
    notices.truncate(MAX_NOTICES);
    notices
}

/// Whether a file is searched for names. Prose and data are not, because a changelog or a lock file
/// may mention names that are long gone.
pub(in crate::ops) fn is_code(path: &[u8]) -> bool {
    let extension = path.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
    !PROSE_AND_DATA.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(extension))
}

/// What a file holds after the call, or would hold if this were no dry run.
fn text_after(
    reply: &Telling,
    findings: &Findings,
    path: &[u8],
) -> Option<std::sync::Arc<Vec<u8>>> {
    if let Some(preview) = findings.previews.get(path) {
        return preview.clone();
    }
    let disk = &reply.engine.disk;
    let (key, _) = disk.roots.resolve(&reply.engine.absolute_path(path), Intent::Read).ok()?;
    Some(disk.peek(&key).ok()??.bytes)
}

/// Whether a name that was defined in the file `home` could be used in the file `path`.
fn reaches(name: &Name, home: &[u8], path: &[u8]) -> bool {
    (!name.is_local || home == path) && is_code(home) && is_code(path)
}

/// Notices for when the caller uses a name that another session has removed from a file that the
/// caller has read.
fn uses_of_removed(reply: &Telling, told: &mut Told, findings: &Findings) -> Vec<String> {
    let mut notices = Vec::new();
    told.removed.retain(|removal| {
        let name = &removal.name.text;
        let mut users =
            findings.texts.iter().filter(|it| reaches(&removal.name, &removal.path, &it.path));
        let found = users.find_map(|ChangedText { path, sides: [old, new], .. }| {
            let text =
                names::adds_use(old, new, name).then(|| text_after(reply, findings, path))??;
            Some((path, names::first_use(&text, &removal.name)?))
        });
        let Some((path, line)) = found else { return true };
        let place = format!("{}:{line}", reply.engine.disk.roots.shown_stored(path));
        notices.extend(still_removed(reply, findings, removal, &place));
        false
    });
    notices
}

/// Notices for when the caller removes a name that another session has begun to use.
fn removals_of_used(reply: &Telling, findings: &Findings) -> Vec<String> {
    let texts = findings.texts.iter();
    let removed = texts.flat_map(|text| text.removed.iter().map(|name| (&text.path[..], name)));
    let removed: Vec<_> = removed.take(MAX_NAMES).collect();
    let words = |NewUse { index, place, by }: NewUse| {
        let (name, by) = (&removed[index].1.text, by.as_deref().unwrap_or(NO_SESSION));
        format!(
            "The name `{name}`, which you removed, is used at {place}, where {by} has begun to use it."
        )
    };
    new_uses(reply, findings, &removed, false).into_iter().map(words).collect()
}

/// Notices for when another session has, since the caller's last reply, removed a name that the
/// caller had begun to use.
fn removals_by_others(reply: &Telling, findings: &Findings, removals: &[Removal]) -> Vec<String> {
    let removed: Vec<_> = removals.iter().map(|it| (&it.path[..], &it.name)).collect();
    let uses = new_uses(reply, findings, &removed, true).into_iter();
    uses.filter_map(|it| still_removed(reply, findings, &removals[it.index], &it.place)).collect()
}

/// The notice for the caller's use of a name at `place`, unless the name has been defined again.
fn still_removed(
    reply: &Telling,
    findings: &Findings,
    removal: &Removal,
    place: &str,
) -> Option<String> {
    let Removal { name: Name { text: name, .. }, path, by } = removal;
    let is_gone = text_after(reply, findings, path).is_none_or(|text| !names::defines(&text, name));
    let home = reply.engine.disk.roots.shown_stored(path);
    is_gone.then(|| {
        format!("The name `{name}`, which you use at {place}, was removed from {home} by {by}.")
    })
}

/// A use of a removed name, in a file where a recent change has added one.
struct NewUse {
    /// Which of the removed names it is.
    index: usize,
    /// The file and the line.
    place: String,
    by: Option<String>,
}

/// Finds a recently added use of each removed name, which comes with the file that defined it.
/// `are_own` chooses between searching the caller's changes and searching others'.
fn new_uses(
    reply: &Telling,
    findings: &Findings,
    removed: &[(&[u8], &Name)],
    are_own: bool,
) -> Vec<NewUse> {
    let store = reply.engine.history().filter(|_| !removed.is_empty());
    let deltas =
        store.and_then(|it| it.latest_deltas(reply.caller.name(), are_own, ago(WINDOW)).ok());
    let (mut uses, mut visible) = (Vec::new(), Visible::new(reply.engine, reply.terms));
    let mut sought: Vec<_> = removed.iter().enumerate().collect();
    for (by, path, delta) in deltas.into_iter().flatten() {
        let Some([old, new]) = delta::sides(&delta) else { continue };
        let mut file = None;
        sought.retain(|&(index, (home, name))| {
            let is_used = reaches(name, home, &path) && names::adds_use(&old, &new, &name.text);
            if !is_used || !visible.shows(&path) {
                return true;
            }
            let text = file.get_or_insert_with(|| text_after(reply, findings, &path));
            let line = text.as_ref().and_then(|text| names::first_use(text, name));
            let shown = reply.engine.disk.roots.shown_stored(&path);
            uses.extend(line.map(|line| NewUse {
                index,
                place: format!("{shown}:{line}"),
                by: by.clone(),
            }));
            line.is_none()
        });
    }
    uses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_do_not_reach_into_or_out_of_prose_and_data() {
        let name = Name { text: "thing".into(), is_local: false };
        for path in ["CHANGELOG.md", "docs/NOTES.TXT", "Cargo.lock", "a.test.json"] {
            assert!(!reaches(&name, b"a.py", path.as_bytes()), "{path}");
            assert!(!reaches(&name, path.as_bytes(), b"a.py"), "{path}");
        }
        for path in ["b.py", "Makefile", "json.rs", "notes.md/run", "a.json.py"] {
            assert!(reaches(&name, b"a.py", path.as_bytes()), "{path}");
        }
    }
}
