//! Reads stamps and the history.

use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::view::View;
use crate::stamp::{Stamp, swap_form};
use crate::store::{
    Authored, ChangeRecord, Credit, FileRecord, Filter, Lost, Side, StoredStamp, Targets,
    Transition,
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

/// How many of the latest rows are searched one by one for a session's changes.
const RECENT_ROWS: u64 = 500;
/// Finds a session's changes by its paths, which have an index.
const BY_PATHS: &str = "id IN (SELECT own.id FROM touched CROSS JOIN changes AS own
    ON own.path = touched.path WHERE touched.session = ?3 AND own.id < ?5 AND own.id > ?6
    AND own.id = own.change AND own.session = ?3)";

pub(super) fn changes(
    db: &Connection,
    view: &View,
    filter: &Filter<'_>,
) -> Result<Vec<ChangeRecord>> {
    // All queries see one state, whatever another process prunes meanwhile.
    let db = db.unchecked_transaction()?;
    let scope = match (filter.id, filter.path) {
        (Some(_), _) => "id = ?1 AND change = ?1",
        (_, Some(_)) => "path = ?2",
        // A move's first row is that of the path which it vacates.
        _ if filter.moves => "id = change AND vacated",
        _ => "id = change",
    };
    let (before, mut changes) = (filter.before.unwrap_or(i64::MAX as u64), Vec::new());
    let mut older = None;
    if filter.by.is_some() && scope == "id = change" {
        let query =
            "SELECT id FROM changes WHERE id < ? AND id > ? ORDER BY id DESC LIMIT 1 OFFSET ?";
        let mut statement = db.prepare_cached(query)?;
        older = statement
            .query_one([before, filter.after, RECENT_ROWS], |row| row.get(0))
            .optional()?;
    }
    list(&db, view, filter, (scope, older.unwrap_or(filter.after), before), &mut changes)?;
    if let Some(older) = older.filter(|_| changes.len() < filter.limit) {
        list(&db, view, filter, (BY_PATHS, filter.after, older + 1), &mut changes)?;
    }
    Ok(changes)
}

/// Adds the changes in `scope` whose ids are between the two.
fn list(
    db: &Connection,
    view: &View,
    filter: &Filter<'_>,
    (scope, after, before): (&str, u64, u64),
    changes: &mut Vec<ChangeRecord>,
) -> Result<()> {
    let undoable = match filter.undoable {
        true => {
            "AND undoes IS NULL AND id >= (SELECT whole_since FROM upkeep)
             AND NOT EXISTS (SELECT 1 FROM changes AS part WHERE part.id >= changes.change
                AND part.id < changes.change + changes.row_count AND part.undone AND NOT part.vacated)"
        }
        false => "",
    };
    let first =
        |column| format!("(SELECT {column} FROM changes AS first WHERE first.id = changes.change)");
    let [note, targets] = ["note", "targets"].map(first);
    let mut statement = db.prepare_cached(&format!(
        "SELECT change, time, session, run, undoes, {targets}, row_count, {note}
         FROM changes WHERE {scope} AND id < ?5 AND id > ?6 AND change > ?6 AND time >= ?7
         AND (?3 IS NULL OR session = ?3) AND (?4 IS NULL OR run = ?4) AND (?8 IS NULL OR {note} = ?8)
         {undoable} ORDER BY id DESC"
    ))?;
    let (id, run) = (filter.id.map(|id| id as i64), filter.run.map(|run| run as i64));
    let path = filter.path.map(|path| view.to_stored(path));
    let Filter { by, since, note, .. } = filter;
    let mut rows =
        statement.query(params![id, path.as_deref(), by, run, before, after, since, note])?;
    while changes.len() < filter.limit
        && let Some(row) = rows.next()?
    {
        let id = row.get(0)?;
        if changes.last().is_some_and(|last| last.id == id) {
            continue;
        }
        let (mut files, mut is_shown) = (files(db, id, row.get(6)?, filter.with_deltas)?, false);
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
                targets: Targets::from_stored(id, row.get(4)?, row.get_ref(5)?.as_str_or_null()?),
                undone: files.iter().all(|file| file.undone),
                files,
            });
        }
    }
    Ok(())
}

pub(super) fn lost(db: &Connection, session: &str, note: Option<&str>) -> Result<Lost> {
    let own = match note {
        Some(_) => "SELECT lost FROM lost_notes WHERE session = ?1 AND note = ?2",
        None => "SELECT max(lost) FROM touched WHERE session = ?1 AND ?2 IS NULL",
    };
    db.prepare_cached(&format!("SELECT coalesce(({own}), 0), whole_since FROM upkeep"))?
        .query_one(params![session, note], |row| Ok(Lost { own: row.get(0)?, any: row.get(1)? }))
}

pub(super) fn last_row(db: &Connection) -> Result<u64> {
    db.prepare_cached("SELECT coalesce(max(id), 0) FROM changes")?.query_one([], |row| row.get(0))
}

pub(super) fn told(db: &Connection, session: &str, is_server: bool) -> Result<Option<String>> {
    let mut statement =
        db.prepare_cached("SELECT state FROM told WHERE session = ? AND is_server = ?")?;
    statement.query_one(params![session, is_server], |row| row.get(0)).optional()
}

pub(super) fn latest_deltas(
    db: &Connection,
    view: &View,
    session: Option<&str>,
    are_own: bool,
    since: u64,
) -> Result<Vec<Authored>> {
    const MAX_BYTES: usize = 4 << 20;
    let mut statement = db.prepare_cached(
        "SELECT session, path, delta FROM changes WHERE (session IS ?1) = ?3 AND NOT undone
         AND id > max(?2, coalesce((SELECT id FROM changes ORDER BY id DESC LIMIT 1 OFFSET 1000), 0))
         AND length(delta) < 1 << 19 ORDER BY id DESC",
    )?;
    let (mut rows, mut deltas, mut bytes) =
        (statement.query(params![session, since, are_own])?, Vec::new(), 0);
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

/// Whether any change after `id` may be missing. The oldest changes are pruned first, so if `id` is
/// there, so are the later ones. The exception is a full store, which keeps deletions longer and
/// records in `whole_since` how far it has pruned.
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
         summary, credit, id, undone FROM changes WHERE id >= ?1 AND id < ?1 + ?2 AND NOT vacated",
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
            row: row.get(9)?,
            undone: row.get(10)?,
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
