//! `history`: it comes from the store alone, and waits in no file's queue.

use crate::api::{Change, HistoryRequest, HistoryResult, Result};
use crate::engine::Engine;
use crate::fs::Intent;
use crate::hash::Content;
use crate::store::{FileRecord, Filter};
use crate::text::{self, delta};

/// Lists changes, newest first. With no history there are none.
pub fn history(engine: &Engine, request: &HistoryRequest) -> Result<HistoryResult> {
    let key = request
        .path
        .as_ref()
        .map(|path| engine.disk.roots.resolve(path, Intent::Read))
        .transpose()?;
    let path = key.map(|(key, _)| engine.stored_path(&key));
    let filter = Filter {
        path: path.as_deref(),
        by: request.by.as_deref(),
        limit: request.limit.unwrap_or(usize::MAX),
        with_deltas: request.diffs,
        ..Filter::default()
    };
    let records =
        engine.history().map(|store| store.changes(&filter)).transpose()?.unwrap_or_default();
    let mut last = None;
    let changes = records.into_iter().map(|record| {
        let paths = record.files.iter().flat_map(|file| file.source.iter().chain([&file.path]));
        let time = jiff::Timestamp::from_microsecond(record.time as i64).unwrap_or_default();
        Change {
            id: record.id,
            time: format!("{time:.3}"),
            by: record.by,
            paths: paths.map(|path| String::from_utf8_lossy(path).into()).collect(),
            undoes: record.undoes,
            undone: record.undone,
            diff: request.diffs.then(|| {
                record.files.iter().map(|file| diff_of(engine, file, &mut last)).collect()
            }),
        }
    });
    Ok(HistoryResult { changes: changes.collect() })
}

/// `last` is the text before the newer change, which is usually the text after this one.
fn diff_of(engine: &Engine, file: &FileRecord, last: &mut Option<Content>) -> String {
    let recall = |hash| {
        engine.recall(&file.path, hash, last.as_ref()).or_else(|| {
            let (key, _) = engine
                .disk
                .roots
                .resolve(&engine.absolute_path(&file.path), Intent::ChangeEntry)
                .ok()?;
            engine.recall(
                &file.path,
                hash,
                Some(&Content::new(engine.disk.peek(&key).ok()??.bytes)),
            )
        })
    };
    let texts = || {
        let after =
            file.after.map_or(Some(Content::new(Vec::new())), |after| recall(after.hash))?;
        let before = match (file.before, &file.delta) {
            (None, _) => Content::new(Vec::new()),
            (Some(before), Some(delta)) => {
                Content::checked(delta::backward(delta, &after.bytes)?, before.hash)?
            }
            (Some(before), None) => recall(before.hash)?,
        };
        Some((before, after))
    };
    let Some((before, after)) = texts() else {
        return format!(
            "The text of {} at this change is not held.\n",
            String::from_utf8_lossy(&file.path)
        );
    };
    let source = file.source.as_ref().unwrap_or(&file.path);
    let old = file.before.map(|side| (&source[..], &before.bytes[..], side.mode));
    let new = file.after.map(|side| (&file.path[..], &after.bytes[..], side.mode));
    let diff = engine.diff([old, new], &text::spans(&before.bytes, &after.bytes), None);
    *last = Some(before);
    diff
}
