//! Looks up the earlier texts of an undo's files, and the later changes to them that are not being
//! undone.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::engine::Engine;
use crate::hash::{Content, Hash};
use crate::store::{ChangeRecord, PathRow};

/// Reads the history for one undo, which goes through each file's changes newest first.
pub(super) struct Past<'a> {
    engine: &'a Engine,
    /// The rows that are taken back.
    taken: HashSet<u64>,
    /// For each path, the text that was found last and its row. The next search continues from
    /// there, so that no row is searched twice.
    found: RefCell<HashMap<Vec<u8>, (u64, Content)>>,
    rows: RefCell<HashMap<Vec<u8>, Rc<[PathRow]>>>,
}

impl<'a> Past<'a> {
    pub fn new(engine: &'a Engine, changes: &[ChangeRecord]) -> Self {
        let taken = changes.iter().flat_map(|it| &it.files).map(|file| file.row).collect();
        Self { engine, taken, found: RefCell::default(), rows: RefCell::default() }
    }

    /// Finds the text with this `hash`, which `path` held just before or after `row`. `known` is
    /// another text of the file, from which it may be rebuilt.
    pub fn text(
        &self,
        (path, row): (&[u8], u64),
        hash: Hash,
        known: Option<&Content>,
    ) -> Option<Content> {
        let mut found = self.found.borrow_mut();
        let near = found.get(path).filter(|(newer, _)| *newer >= row).and_then(|(newer, text)| {
            let search =
                || self.engine.history()?.text(path, hash, Some(text), row..newer + 1).ok()?;
            self.engine.texts.get(hash).or_else(search)
        });
        let text = near.or_else(|| self.engine.recall(path, hash, known))?;
        found.insert(path.into(), (row, text.clone()));
        Some(text)
    }

    /// The texts before and after a row that has both.
    pub fn sides(&self, row: &PathRow, known: Option<&Content>) -> Option<[Content; 2]> {
        let (before, after) = (row.before?.hash, row.after?.hash);
        let after = self.text((&row.path, row.id), after, known)?;
        let rebuilt = || {
            let delta = self.engine.history()?.delta(row.id).ok()??;
            after.before(&delta, before)
        };
        Some([rebuilt().or_else(|| self.engine.recall(&row.path, before, known))?, after])
    }

    /// The rows of these paths that are not being undone and whose ids lie between `after` and
    /// `before`, newest first.
    pub fn staying(&self, paths: &[&[u8]], after: u64, before: u64) -> Vec<PathRow> {
        let (mut all, mut staying) = (self.rows.borrow_mut(), Vec::new());
        for path in paths {
            let rows = all.entry(path.to_vec()).or_insert_with(|| {
                // If the store fails, the rows are simply unknown.
                let rows = self.engine.history().and_then(|it| it.rows(path, usize::MAX).ok());
                rows.into_iter().flatten().filter(|row| !self.taken.contains(&row.id)).collect()
            });
            let older = &rows[rows.partition_point(|row| row.id >= before)..];
            staying.extend(older.iter().take_while(|row| row.id > after).cloned());
        }
        staying.sort_by_key(|row| std::cmp::Reverse(row.id));
        staying
    }
}
