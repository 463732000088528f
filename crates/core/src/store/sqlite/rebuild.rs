//! Rebuilds an earlier text of a file from a text at hand and the deltas between them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Result, params};

use crate::hash::{Content, Hash};
use crate::text::delta;

/// How far back a path's history is searched.
const MAX_ROWS: usize = 20_000;
/// The most bytes copied to rebuild one text.
const MAX_WORK: usize = 8 << 30;

/// A text, and the deltas that lead from it to the one wanted.
pub(super) struct Recipe {
    start: Arc<Vec<u8>>,
    /// Each with whether it is applied forwards.
    steps: Vec<(Vec<u8>, bool)>,
}

impl Recipe {
    /// The text, only if it comes out as `hash` names it.
    pub fn follow(self, hash: Hash) -> Option<Content> {
        if self.start.len().saturating_mul(self.steps.len()) > MAX_WORK {
            return None;
        }
        let mut text = self.start;
        for (step, forwards) in self.steps {
            text = Arc::new(if forwards {
                delta::forward(&step, &text)
            } else {
                delta::backward(&step, &text)
            }?);
        }
        Some(Content::new(text)).filter(|content| content.hash == hash)
    }
}

pub(super) fn find(
    db: &Connection,
    path: &[u8],
    mut hash: Hash,
    known: Option<&Content>,
    ids: &Range<u64>,
) -> Result<Option<Recipe>> {
    // After merges, a session's text is stored as deltas on top of one that a file really held.
    // `depths` says how many of these deltas lead from each text on the way to the wanted one.
    let (mut on_top, mut depths) = (Vec::new(), HashMap::from([(hash, 0)]));
    let mut lookup = db.prepare_cached("SELECT base, bytes FROM texts WHERE hash = ?")?;
    let found = loop {
        if let Some(known) = known.filter(|known| known.hash == hash) {
            break Some((hash, Recipe { start: known.bytes.clone(), steps: Vec::new() }));
        }
        match lookup.query_one([hash], |row| Ok((row.get(0)?, row.get(1)?))).optional()? {
            Some((None, bytes)) => {
                break Some((hash, Recipe { start: Arc::new(bytes), steps: Vec::new() }));
            }
            Some((Some(base), step)) if !depths.contains_key(&base) => {
                on_top.push((step, true));
                depths.insert(base, on_top.len());
                hash = base;
            }
            // The deltas may come from merges in another file, so any text on the way will do.
            _ => break through_history(db, path, |it| depths.contains_key(it), known, ids)?,
        }
    };
    Ok(found.map(|(reached, mut recipe)| {
        recipe.steps.extend(on_top.into_iter().take(depths[&reached]).rev());
        recipe
    }))
}

/// Walks the path's rows from the newest, and returns the first wanted text that it can rebuild.
/// Within a run of rows that follow on from each other, a text is reached backwards from a text at
/// hand that came later, else forwards from one that came earlier.
fn through_history(
    db: &Connection,
    path: &[u8],
    is_wanted: impl Fn(&Hash) -> bool,
    known: Option<&Content>,
    ids: &Range<u64>,
) -> Result<Option<(Hash, Recipe)>> {
    let mut is_kept = db.prepare_cached("SELECT 1 FROM texts WHERE hash = ? AND base IS NULL")?;
    // `None` is the text of a missing file.
    let mut at_hand = |hash: Option<Hash>| match hash {
        Some(hash) if known.is_none_or(|known| known.hash != hash) => is_kept.exists([hash]),
        _ => Ok(true),
    };
    let mut statement = db.prepare_cached(
        "SELECT id, before, after FROM changes WHERE path = ? AND id < ? AND typeof(delta) = 'blob'
         ORDER BY id DESC",
    )?;
    let bounds = params![path, ids.end.min(i64::MAX as u64)];
    let rows =
        statement.query_map(bounds, |row| Ok((row.get::<_, i64>(0)?, row.get(1)?, row.get(2)?)))?;

    let mut backwards: Option<(Option<Hash>, Vec<i64>)> = None;
    let mut forwards: Option<(Hash, Vec<i64>)> = None;
    let mut newer_before = None;
    for row in rows.take(MAX_ROWS) {
        let (id, before, after): (i64, Option<Hash>, Option<Hash>) = row?;
        if after != newer_before {
            if (id as u64) < ids.start {
                break;
            }
            (backwards, forwards) = (None, None);
        }
        newer_before = before;
        if let Some(wanted) = after.filter(&is_wanted) {
            forwards = Some((wanted, Vec::new()));
        }
        if at_hand(after)? {
            backwards = Some((after, Vec::new()));
        }
        if let Some((start, ids)) = &mut backwards {
            ids.push(id);
            if let Some(wanted) = before.filter(&is_wanted) {
                return Ok(Some(wanted).zip(recipe(db, *start, known, ids.iter(), false)?));
            }
        }
        if let Some((wanted, ids)) = &mut forwards {
            ids.push(id);
            if at_hand(before)? {
                return Ok(Some(*wanted).zip(recipe(db, before, known, ids.iter().rev(), true)?));
            }
        }
    }
    Ok(None)
}

fn recipe<'a>(
    db: &Connection,
    start: Option<Hash>,
    known: Option<&Content>,
    ids: impl Iterator<Item = &'a i64>,
    forwards: bool,
) -> Result<Option<Recipe>> {
    let start = match (start, known) {
        (None, _) => Some(Arc::default()),
        (Some(hash), Some(known)) if known.hash == hash => Some(known.bytes.clone()),
        (Some(hash), _) => {
            let mut text = db.prepare_cached("SELECT bytes FROM texts WHERE hash = ?")?;
            text.query_one([hash], |row| row.get(0)).optional()?.map(Arc::new)
        }
    };
    let mut delta = db.prepare_cached("SELECT delta FROM changes WHERE id = ?")?;
    let steps = ids.map(|id| delta.query_one([id], |row| Ok((row.get(0)?, forwards))).optional());
    let steps: Option<Vec<_>> = steps.collect::<Result<_>>()?;
    Ok(Option::zip(start, steps).map(|(start, steps)| Recipe { start, steps }))
}
