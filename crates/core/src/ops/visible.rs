//! Filters the history down to what a handle may see: the files that are inside its roots and that
//! its policy lets it read.

use std::collections::HashMap;

use crate::api::Result;
use crate::engine::Engine;
use crate::store::{ChangeRecord, FileRecord, Filter};
use crate::terms::Terms;

/// A filter for one handle. It caches its answer for each path.
pub(super) struct Visible<'a> {
    engine: &'a Engine,
    terms: &'a Terms,
    shown: HashMap<Vec<u8>, bool>,
    /// For each path, the changes that moved a file away from it, with the new paths, earliest
    /// first.
    departures: Option<HashMap<Vec<u8>, Vec<Departure>>>,
}

type Departure = (u64, Vec<u8>);

impl<'a> Visible<'a> {
    pub fn new(engine: &'a Engine, terms: &'a Terms) -> Self {
        Self { engine, terms, shown: HashMap::new(), departures: None }
    }

    /// The changes that `filter` asks for, each with only its visible files.
    pub fn changes(&mut self, mut filter: Filter<'_>) -> Result<Vec<ChangeRecord>> {
        let (Some(store), mut changes) = (self.engine.history(), Vec::new()) else {
            return Ok(Vec::new());
        };
        // Hidden changes do not count towards the limit.
        while filter.limit > 0 {
            let page = store.changes(&filter)?;
            let (is_last, before) = (page.len() < filter.limit, changes.len());
            filter.before = page.last().map(|change| change.id);
            for change in page {
                changes.extend(self.part_of(change, filter.with_deltas)?);
            }
            filter.limit = if is_last { 0 } else { filter.limit - (changes.len() - before) };
        }
        Ok(changes)
    }

    /// Reduces a change to its visible files, or to `None` if it has none. With `shows_text`, a
    /// file that has since been moved to a hidden path is hidden too.
    pub fn part_of(
        &mut self,
        mut change: ChangeRecord,
        shows_text: bool,
    ) -> Result<Option<ChangeRecord>> {
        for file in std::mem::take(&mut change.files) {
            let follows = shows_text && self.terms.permissions.limits_reads();
            if !(follows && self.is_hidden_later(&file.path, change.id)?) {
                change.files.extend(self.visible_side(file));
            }
        }
        Ok(Some(change).filter(|change| !change.files.is_empty()))
    }

    /// Like [`Self::part_of`], for callers that show only paths and no text.
    pub fn paths_of(&mut self, mut change: ChangeRecord) -> Option<ChangeRecord> {
        change.files = change.files.into_iter().filter_map(|it| self.visible_side(it)).collect();
        Some(change).filter(|change| !change.files.is_empty())
    }

    pub fn shows(&mut self, path: &[u8]) -> bool {
        if !self.shown.contains_key(path) {
            let (roots, absolute) = (&self.engine.disk.roots, self.engine.absolute_path(path));
            let shows =
                roots.split(&absolute).is_some() && self.terms.permissions.shows(roots, &absolute);
            self.shown.insert(path.into(), shows);
        }
        self.shown[path]
    }

    /// The visible part of a file's record. A move from a hidden path looks like a creation, and a
    /// move to one like a removal.
    fn visible_side(&mut self, file: FileRecord) -> Option<FileRecord> {
        match (file.source.as_deref().map(|source| self.shows(source)), self.shows(&file.path)) {
            (Some(false), true) => Some(FileRecord { source: None, before: None, ..file }),
            (_, true) => Some(file),
            (Some(true), false) => Some(FileRecord {
                path: file.source?,
                source: None,
                after: None,
                delta: None,
                ..file
            }),
            (_, false) => None,
        }
    }

    /// Whether the file that was at `path` after the change `id` has been at a hidden path.
    fn is_hidden_later(&mut self, path: &[u8], mut id: u64) -> Result<bool> {
        let mut path = path.to_vec();
        while self.shows(&path) {
            let departures = self.departures(&path)?;
            let Some(next) = departures.get(departures.partition_point(|(moved, _)| *moved <= id))
            else {
                return Ok(false);
            };
            (id, path) = next.clone();
        }
        Ok(true)
    }

    fn departures(&mut self, path: &[u8]) -> Result<&[Departure]> {
        if let (None, Some(store)) = (&self.departures, self.engine.history()) {
            let moves =
                store.changes(&Filter { moves: true, limit: usize::MAX, ..Filter::default() })?;
            let departures = self.departures.insert(HashMap::new());
            for change in moves.into_iter().rev() {
                for (source, path) in
                    change.files.into_iter().filter_map(|it| Some((it.source?, it.path)))
                {
                    departures.entry(source).or_default().push((change.id, path));
                }
            }
        }
        Ok(self.departures.as_ref().and_then(|all| all.get(path)).map_or(&[], Vec::as_slice))
    }
}
