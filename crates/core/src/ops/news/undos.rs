//! Handles undos in the news: finds those that leave nothing to tell, and describes the others.

use std::collections::HashMap;
use std::sync::Arc;

use crate::engine::Engine;
use crate::store::{ChangeRecord, Filter};

const MAX_NOTE_BYTES: usize = 120;

/// Finds the `changes` that cancel out, which are an undo and everything that it took back, if the
/// session `own` made none of them. Each id maps to the time of the oldest change in its group.
pub(super) fn cancelled(changes: &[Arc<ChangeRecord>], own: &str) -> HashMap<u64, u64> {
    let mut cancelled = HashMap::new();
    for undo in changes.iter().rev().filter(|it| !it.targets.changes.is_empty()) {
        let targets = undo.targets.changes.iter().map(|target| {
            let index = changes.binary_search_by_key(&target.change, |it| it.id).ok()?;
            target.rows.is_empty().then(|| &changes[index])
        });
        let Some(group) = targets.chain([Some(undo)]).collect::<Option<Vec<_>>>() else { continue };
        if group.iter().all(|it| it.by.as_deref() != Some(own) && !cancelled.contains_key(&it.id)) {
            let start = group.iter().map(|it| it.time).min().unwrap_or_default();
            cancelled.extend(group.iter().map(|it| (it.id, start)));
        }
    }
    cancelled
}

/// What a change was for: its note, and what it took back if it is an undo.
pub(super) fn purpose(engine: &Engine, change: &ChangeRecord) -> Option<String> {
    let quoted = |note: &String| format!("{:?}", &note[..note.floor_char_boundary(MAX_NOTE_BYTES)]);
    let undo = match &change.targets.changes[..] {
        [] => None,
        [target] => {
            let filter = Filter { id: Some(target.change), limit: 1, ..Filter::default() };
            let note = engine.history().and_then(|it| it.changes(&filter).ok()?.pop()?.note);
            Some(note.map_or("an undo".into(), |note| format!("undo of {}", quoted(&note))))
        }
        targets => Some(format!("undo of {} changes", targets.len())),
    };
    undo.into_iter().chain(change.note.as_ref().map(quoted)).reduce(|a, b| format!("{a}, {b}"))
}
