//! A file's recorded changes, followed through its moves.

use std::collections::{HashMap, HashSet};

use crate::api::Result;
use crate::store::{PathRow, Records};

/// How many of a file's latest changes are loaded first. They usually cover all uncommitted work.
pub(super) const FIRST_DEPTH: usize = 32;

/// One file, under all the paths that it has had.
#[derive(Default)]
pub(super) struct Lineage {
    /// The oldest change comes first.
    pub rows: Vec<PathRow>,
    /// Its last path.
    pub path: Vec<u8>,
    /// Whether it was removed, and another file has been moved to its path.
    pub is_displaced: bool,
    /// Whether the history has older rows than these.
    pub has_more: bool,
}

impl Lineage {
    /// Lists the paths that it has had, the latest first.
    pub fn paths(&self) -> Vec<&[u8]> {
        let rows = self.rows.iter().rev();
        let earlier = rows.flat_map(|row| [Some(&row.path[..]), row.source.as_deref()]).flatten();
        let mut seen = HashSet::new();
        [&self.path[..]].into_iter().chain(earlier).filter(|path| seen.insert(*path)).collect()
    }

    fn is_removed(&self) -> bool {
        self.rows.last().is_some_and(|row| row.after.is_none())
    }

    /// Loads at least its last `depth` rows.
    pub fn deepen(&mut self, store: &dyn Records, depth: usize) -> Result<()> {
        if self.has_more && self.rows.len() < depth {
            let mut rows = store.rows(&self.path, depth)?;
            self.has_more = rows.len() == depth;
            // A file that was moved here long ago starts with that move.
            if let Some(arrival) =
                rows.iter().position(|row| row.source.is_some() || row.is_vacated)
            {
                let all = around(store, [self.path.clone()], usize::MAX)?.into_iter();
                let whole = all.filter(|it| it.path == self.path).find(|it| !it.is_displaced);
                rows.truncate(arrival);
                *self = whole.unwrap_or_else(|| Self {
                    rows: rows.into_iter().rev().collect(),
                    path: self.path.clone(),
                    ..Self::default()
                });
                return Ok(());
            }
            self.rows = rows.into_iter().rev().collect();
        }
        Ok(())
    }
}

/// Finds the file that is at `path` now, with at least its last `depth` changes.
pub(super) fn at(store: &dyn Records, path: &[u8], depth: usize) -> Result<Lineage> {
    let mut all = around(store, [path.into()], depth)?.into_iter();
    let found = all.find(|it| it.path == path && !it.is_displaced);
    Ok(found.unwrap_or_else(|| Lineage { path: path.into(), ..Lineage::default() }))
}

/// Finds the files that are or were at `paths`, and every other file that has had one of their paths.
pub(super) fn around(
    store: &dyn Records,
    paths: impl IntoIterator<Item = Vec<u8>>,
    depth: usize,
) -> Result<Vec<Lineage>> {
    let (mut lineages, mut moved) = (Vec::new(), Vec::new());
    let mut ahead: Vec<_> = paths.into_iter().map(|path| (path, false)).collect();
    let (mut seen, mut plain) = (HashSet::new(), HashMap::new());
    while let Some((path, was_moved)) = ahead.pop() {
        if seen.contains(&path) {
            continue;
        }
        let (destinations, rows) = (store.destinations(&path)?, store.rows(&path, depth)?);
        if !was_moved && destinations.is_empty() && rows.iter().all(|row| row.source.is_none()) {
            plain.insert(path, rows);
            continue;
        }
        let rows = if rows.len() < depth { rows } else { store.rows(&path, usize::MAX)? };
        let others =
            destinations.into_iter().chain(rows.iter().filter_map(|row| row.source.clone()));
        ahead.extend(others.map(|path| (path, true)));
        moved.extend(rows);
        plain.remove(&path);
        seen.insert(path);
    }
    lineages.extend(plain.into_iter().map(|(path, mut rows)| {
        rows.reverse();
        Lineage { has_more: rows.len() == depth, rows, path, is_displaced: false }
    }));
    lineages.extend(follow(moved));
    lineages.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(lineages)
}

/// Groups rows by the file that they are about. Within one change, the rows that vacate a path come
/// before those that fill one, so files can swap paths.
fn follow(mut rows: Vec<PathRow>) -> Vec<Lineage> {
    rows.sort_by_key(|row| row.id);
    let (mut at, mut leaving) = (HashMap::<Vec<u8>, Lineage>::new(), HashMap::new());
    // `removed` maps each path that a removed file has had to its last path.
    let (mut displaced, mut removed) = (Vec::new(), HashMap::<Vec<u8>, Vec<u8>>::new());
    for row in rows {
        let occupant = at.remove(&row.path);
        let mut lineage = match &row.source {
            _ if row.is_vacated => {
                leaving.insert(row.path, occupant.unwrap_or_default());
                continue;
            }
            Some(source) => {
                displaced.extend(occupant.map(|it| Lineage { is_displaced: true, ..it }));
                leaving.remove(source).unwrap_or_default()
            }
            // An undo of a move and a removal brings the file back at its first path.
            None if row.is_undo && occupant.is_none() => {
                let last = removed.remove(&row.path);
                let last = last.filter(|last| at.get(last).is_some_and(Lineage::is_removed));
                last.and_then(|last| at.remove(&last)).unwrap_or_default()
            }
            None => occupant.unwrap_or_default(),
        };
        lineage.path = row.path.clone();
        lineage.rows.push(row);
        if lineage.is_removed() {
            removed.extend(lineage.paths().into_iter().map(|it| (it.into(), lineage.path.clone())));
        }
        at.insert(lineage.path.clone(), lineage);
    }
    at.into_values().chain(displaced).collect()
}
