//! `history` lists recorded changes. It needs only the store, and so waits in no file's queue.

use std::collections::HashMap;

use super::visible::Visible;
use crate::api::{Change, Detail, Error, HistoryRequest, HistoryResult, Result, When};
use crate::engine::Engine;
use crate::fs::Intent;
use crate::hash::{Content, Hash};
use crate::store::{ChangeRecord, FileRecord, Filter};
use crate::terms::Terms;
use crate::text;

/// Lists changes, newest first. With no history there are none.
pub fn history(engine: &Engine, terms: &Terms, request: &HistoryRequest) -> Result<HistoryResult> {
    let key = request
        .path
        .as_ref()
        .map(|path| engine.disk.roots.resolve(path, Intent::Read))
        .transpose()?;
    if let Some(((key, _), spelled)) = key.as_ref().zip(request.path.as_ref()) {
        terms.permissions.check(&engine.disk.roots, Some(spelled), key, Intent::Read)?;
    }
    let path = key.map(|(key, _)| engine.stored_path(&key));
    let (after, since) = request.since.map_or((0, 0), When::bounds);
    let filter = Filter {
        id: request.change,
        after,
        since,
        path: path.as_deref(),
        by: request.by.as_deref(),
        limit: request.limit.unwrap_or(usize::MAX),
        with_deltas: request.diffs,
        ..Filter::default()
    };
    let mut records = Visible::new(engine, terms).changes(filter)?;
    if let Some(notice) = engine.store_notice() {
        return Err(Error::Io(Detail::new(notice)));
    }
    let is_meant = |file: &FileRecord| {
        path.as_ref().is_none_or(|path| file.path == *path || file.source.as_ref() == Some(path))
    };
    records.retain(|record| record.files.iter().any(is_meant));
    let mut changes: Vec<_> = records.iter().map(|it| listed(engine, it.without_text())).collect();
    if request.diffs {
        records.iter_mut().for_each(|record| record.files.retain(is_meant));
        changes.iter_mut().zip(diffs(engine, &records)).for_each(|(it, diff)| it.diff = Some(diff));
    }
    Ok(HistoryResult { changes })
}

/// Converts a record of the store to the form that callers see.
pub(super) fn listed(engine: &Engine, record: ChangeRecord) -> Change {
    let paths = record.files.iter().flat_map(|file| file.source.iter().chain([&file.path]));
    Change {
        id: record.id,
        time: rfc3339(record.time),
        by: record.by,
        note: record.note,
        paths: paths.map(|path| engine.disk.roots.shown_stored(path)).collect(),
        undoes: record.targets.newest(),
        also_undoes: record.targets.changes.iter().skip(1).map(|it| it.change).collect(),
        undone: record.undone,
        diff: None,
    }
}

pub(super) fn rfc3339(microseconds: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_microsecond(microseconds as i64).unwrap_or_default())
}

/// Builds the diff of each change. Each file is followed back through its changes and moves
/// separately, so that only one text is held at a time and each takes a single delta to rebuild.
fn diffs(engine: &Engine, records: &[ChangeRecord]) -> Vec<String> {
    let mut lineages: Vec<Vec<(usize, usize)>> = Vec::new();
    let mut by_path: HashMap<&[u8], usize> = HashMap::new();
    for (change, record) in records.iter().enumerate() {
        for (index, file) in record.files.iter().enumerate().rev() {
            let lineage = by_path.remove(&file.path[..]).unwrap_or_else(|| {
                lineages.push(Vec::new());
                lineages.len() - 1
            });
            lineages[lineage].push((change, index));
            by_path.insert(file.source.as_ref().unwrap_or(&file.path), lineage);
        }
    }
    let mut diffs: Vec<_> = records.iter().map(|it| vec![String::new(); it.files.len()]).collect();
    for lineage in lineages {
        let (change, index) = lineage[0];
        let known = on_disk(engine, &records[change].files[index].path);
        let mut walk = Walk { engine, known, newer: u64::MAX, missing: None };
        for (change, index) in lineage {
            diffs[change][index] = walk.diff(records[change].id, &records[change].files[index]);
        }
    }
    diffs.iter().map(|files| files.concat()).collect()
}

fn on_disk(engine: &Engine, path: &[u8]) -> Option<Content> {
    let (key, _) =
        engine.disk.roots.resolve(&engine.absolute_path(path), Intent::ChangeEntry).ok()?;
    Some(Content::new(engine.disk.peek(&key).ok()??.bytes))
}

/// Goes back through the changes of one file.
struct Walk<'a> {
    engine: &'a Engine,
    /// The text before the change that was diffed last. It is usually the text after the next older
    /// change.
    known: Option<Content>,
    /// The id of the change that was diffed last. Searches stop there, so that no change is
    /// searched twice.
    newer: u64,
    /// The hash of a text that a search of all deltas has failed to rebuild, so that the search is
    /// not repeated.
    missing: Option<Hash>,
}

impl Walk<'_> {
    fn diff(&mut self, id: u64, file: &FileRecord) -> String {
        let texts = self.texts(id, file);
        self.newer = id;
        self.missing =
            file.before.filter(|_| texts.is_none() && file.delta.is_some()).map(|it| it.hash);
        let Some((before, after)) = texts else {
            let path = String::from_utf8_lossy(&file.path);
            return format!("The text of {path} at this change is not held.\n");
        };
        let source = file.source.as_ref().unwrap_or(&file.path);
        let old = file.before.map(|side| (&source[..], &before.bytes[..], side.mode));
        let new = file.after.map(|side| (&file.path[..], &after.bytes[..], side.mode));
        let diff = self.engine.diff([old, new], &text::spans(&before.bytes, &after.bytes), None);
        self.known = Some(before);
        diff
    }

    fn texts(&self, id: u64, file: &FileRecord) -> Option<(Content, Content)> {
        let recall = |hash, ids| {
            let known = self.known.as_ref();
            let at_hand = known.filter(|known| known.hash == hash).cloned();
            at_hand.or_else(|| self.engine.texts.get(hash)).or_else(|| {
                let store = self.engine.history().filter(|_| self.missing != Some(hash))?;
                let stored = store.text(&file.path, hash, known, ids).ok()?;
                stored.or_else(|| self.engine.recall_from_git(&file.path, hash))
            })
        };
        let empty = || Content::new(Vec::new());
        let after = file.after.map_or(Some(empty()), |after| recall(after.hash, id..self.newer))?;
        let before = match (file.before, &file.delta) {
            (None, _) => empty(),
            (Some(before), Some(delta)) => after.before(delta, before.hash)?,
            (Some(before), None) => recall(before.hash, 0..id)?,
        };
        Some((before, after))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Options, Store};
    use crate::store::Side;

    /// With no store to search, each text can only have come from the next by one delta.
    #[test]
    fn changes_that_alternate_between_files_are_diffed_without_a_search() {
        let folder = tempfile::tempdir().unwrap();
        let options =
            Options { roots: vec![folder.path().into()], store: Store::None, ..Options::default() };
        let text = |name: &str, n: u64| Content::new(format!("{name}{n}\n").into_bytes());
        let record = |id: u64| {
            let name = ["a", "b"][id as usize % 2];
            let (old, new) = (text(name, id / 2), text(name, id / 2 + 1));
            std::fs::write(folder.path().join(name), &*new.bytes).unwrap();
            let spans = text::spans(&old.bytes, &new.bytes);
            let delta = Some(text::delta::encode(&old.bytes, &new.bytes, &spans, &[]));
            let [before, after] = [old, new].map(|it| Some(Side { hash: it.hash, mode: 0o100644 }));
            let file = FileRecord { path: name.into(), before, after, delta, ..Default::default() };
            ChangeRecord { id, files: vec![file], ..ChangeRecord::default() }
        };
        let mut records: Vec<_> = (0..20).map(record).collect();
        records.reverse();
        let diffs = diffs(&Engine::new(options).unwrap(), &records);
        assert!(
            diffs[18].ends_with("-b0\n+b1\n") && diffs[19].ends_with("-a0\n+a1\n"),
            "{diffs:?}"
        );
    }
}
