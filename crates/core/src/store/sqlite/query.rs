//! Reads stamps and the history.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::view::View;
use crate::stamp::{Stamp, swap_form};
use crate::store::{
    Authored, ChangeRecord, Credit, FileRecord, Filter, Side, StoredStamp, Transition,
};

pub(super) fn stamp(db: &Connection, session: &str, path: &[u8]) -> Result<Option<StoredStamp>> {
    db.prepare_cached(
        "SELECT hash, whole, pages, origin, fresh_time, run, time FROM stamps
         WHERE session = ? AND path = ?",
    )?
    .query_one(params![session, path], |row| {
        let pages: Vec<(u64, u64)> =
            serde_json::from_str(row.get_ref(2)?.as_str()?).unwrap_or_default();
        let pages =
            pages.into_iter().map(|(start, end)| swap_form(start)..swap_form(end)).collect();
        let stamp =
            Stamp::new(row.get(0)?, row.get(1)?).with(pages, row.get(3)?).dated(row.get(4)?);
        Ok(StoredStamp { stamp, run: row.get::<_, i64>(5)? as u64, time: row.get(6)? })
    })
    .optional()
}

pub(super) fn stamped_paths(db: &Connection, view: &View, session: &str) -> Result<Vec<Vec<u8>>> {
    let paths: Vec<Vec<u8>> = db
        .prepare_cached("SELECT path FROM stamps WHERE session = ?")?
        .query_map([session], |row| row.get(0))?
        .collect::<Result<_>>()?;
    Ok(paths.iter().filter(|path| view.shows(path)).map(|path| view.to_caller(path)).collect())
}

pub(super) fn changes(
    db: &Connection,
    view: &View,
    filter: &Filter<'_>,
) -> Result<Vec<ChangeRecord>> {
    // Both queries see one state, whatever another process prunes meanwhile.
    let db = db.unchecked_transaction()?;
    let scope = match (filter.id, filter.path) {
        (Some(_), _) => "id = ?1 AND change = ?1",
        (_, Some(_)) => "path = ?2",
        // The paths that a change leaves come first.
        _ if filter.moves => "id = change AND vacated",
        _ => "id = change",
    };
    let undoable = match filter.undoable {
        true => "AND NOT undone AND undoes IS NULL AND id >= (SELECT whole_since FROM upkeep)",
        false => "",
    };
    let mut statement = db.prepare_cached(&format!(
        "SELECT change, time, session, run, undoes, undone, row_count,
         (SELECT note FROM changes AS first WHERE first.id = changes.change)
         FROM changes WHERE {scope} AND id < ?5 AND id > ?6
         AND (?3 IS NULL OR session = ?3) AND (?4 IS NULL OR run = ?4) {undoable} ORDER BY id DESC"
    ))?;
    let (id, run) = (filter.id.map(|id| id as i64), filter.run.map(|run| run as i64));
    let path = filter.path.map(|path| view.to_stored(path));
    let before = filter.before.unwrap_or(i64::MAX as u64);
    let mut rows =
        statement.query(params![id, path.as_deref(), filter.by, run, before, filter.after])?;
    let mut changes: Vec<ChangeRecord> = Vec::new();
    while changes.len() < filter.limit
        && let Some(row) = rows.next()?
    {
        let id = row.get(0)?;
        if changes.last().is_some_and(|last| last.id == id) {
            continue;
        }
        let (mut files, mut is_shown) = (files(&db, id, row.get(6)?, filter.with_deltas)?, false);
        for path in files.iter_mut().flat_map(|file| file.source.iter_mut().chain([&mut file.path]))
        {
            is_shown |= view.shows(path);
            *path = view.to_caller(path);
        }
        if is_shown {
            changes.push(ChangeRecord {
                id,
                time: row.get(1)?,
                by: row.get(2)?,
                run: row.get::<_, i64>(3)? as u64,
                note: row.get(7)?,
                undoes: row.get(4)?,
                undone: row.get(5)?,
                files,
            });
        }
    }
    Ok(changes)
}

pub(super) fn last_row(db: &Connection) -> Result<u64> {
    db.prepare_cached("SELECT coalesce(max(id), 0) FROM changes")?.query_one([], |row| row.get(0))
}

pub(super) fn told(db: &Connection, session: &str, is_server: bool) -> Result<Option<String>> {
    let mut statement =
        db.prepare_cached("SELECT state FROM told WHERE session = ? AND is_server = ?")?;
    statement.query_one(params![session, is_server], |row| row.get(0)).optional()
}

pub(super) fn deltas_of_others(
    db: &Connection,
    view: &View,
    session: Option<&str>,
    since: u64,
) -> Result<Vec<Authored>> {
    const MAX_BYTES: usize = 4 << 20;
    let mut statement = db.prepare_cached(
        "SELECT session, path, delta FROM changes WHERE session IS NOT ?1 AND NOT undone
         AND id > max(?2, coalesce((SELECT id FROM changes ORDER BY id DESC LIMIT 1 OFFSET 1000), 0))
         AND length(delta) < 1 << 19 ORDER BY id DESC",
    )?;
    let (mut rows, mut deltas, mut bytes) =
        (statement.query(params![session, since])?, Vec::new(), 0);
    while bytes < MAX_BYTES
        && let Some(row) = rows.next()?
    {
        let delta: Vec<u8> = row.get(2)?;
        bytes += delta.len();
        deltas.push((row.get(0)?, view.to_caller(row.get_ref(1)?.as_blob()?), delta));
    }
    Ok(deltas)
}

pub(super) fn newest_change(db: &Connection) -> Result<u64> {
    db.prepare_cached("SELECT coalesce((SELECT change FROM changes ORDER BY id DESC LIMIT 1), 0)")?
        .query_one([], |row| row.get(0))
}

/// The oldest changes go first, so while this one is there, so are the later ones. The exception
/// is a full store, which spares deletions and notes how far it went.
pub(super) fn has_gap_after(db: &Connection, id: u64) -> Result<bool> {
    db.prepare_cached(
        "SELECT whole_since > ?1 OR ?1 > 0 AND NOT EXISTS (SELECT 1 FROM changes WHERE id = ?1)
         FROM upkeep",
    )?
    .query_one([id], |row| row.get(0))
}

/// The hash in this column, with the mode in the next.
pub(super) fn side(row: &Row<'_>, column: usize) -> Result<Option<Side>> {
    Ok(Option::zip(row.get(column)?, row.get(column + 1)?).map(|(hash, mode)| Side { hash, mode }))
}

fn files(db: &Connection, change: u64, count: u64, with_deltas: bool) -> Result<Vec<FileRecord>> {
    db.prepare_cached(
        "SELECT path, source, before, before_mode, after, after_mode, CASE WHEN ?3 THEN delta END,
         summary, credit FROM changes WHERE id >= ?1 AND id < ?1 + ?2 AND NOT vacated",
    )?
    .query_map(params![change, count, with_deltas], |row| {
        let (before, after) = (side(row, 2)?, side(row, 4)?);
        let summary = row.get_ref(7)?.as_str_or_null()?;
        Ok(FileRecord {
            path: row.get(0)?,
            source: row.get(1)?,
            before,
            after,
            delta: row.get(6)?,
            snapshot: None,
            credit: Credit::from_stored(row.get(8)?),
            summary: summary.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default(),
        })
    })?
    .collect()
}

pub(super) fn transitions(
    db: &Connection,
    path: &[u8],
    since: u64,
    with_deltas: bool,
    visit: &mut dyn FnMut(Transition) -> bool,
) -> Result<()> {
    let mut statement = db.prepare_cached(
        "SELECT session, CASE WHEN source IS NULL THEN before END, after, change,
         CASE WHEN ?3 THEN delta END FROM changes WHERE path = ?1 AND id >= ?2 ORDER BY id DESC",
    )?;
    let mut rows = statement.query(params![path, since, with_deltas])?;
    while let Some(row) = rows.next()? {
        let (by, before, after) = (row.get(0)?, row.get(1)?, row.get(2)?);
        if !visit(Transition { id: row.get(3)?, by, before, after, delta: row.get(4)? }) {
            break;
        }
    }
    Ok(())
}
