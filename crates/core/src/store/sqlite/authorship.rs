//! Reads who has changed which files, in time that does not grow with the rest of the history.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::query::side;
use super::view::View;
use crate::store::{Credit, PathRow, Touched};

/// The paths that `session` has changed, or that any session has.
pub(super) fn touched(db: &Connection, view: &View, session: Option<&str>) -> Result<Vec<Touched>> {
    let condition = if session.is_some() { "session = ?" } else { "? IS NULL" };
    let mut statement =
        db.prepare_cached(&format!("SELECT path, committed, lost FROM touched WHERE {condition}"))?;
    let all = statement.query_map([session], |row| {
        Ok(Touched { path: row.get(0)?, committed: row.get(1)?, lost: row.get(2)? })
    })?;
    let shown = all.filter(|it| it.as_ref().map_or(true, |it| view.shows(&it.path)));
    shown.map(|it| it.map(|it| Touched { path: view.to_caller(&it.path), ..it })).collect()
}

/// The path's latest rows, the newest first.
pub(super) fn rows(
    db: &Connection,
    view: &View,
    path: &[u8],
    limit: usize,
) -> Result<Vec<PathRow>> {
    let mut statement = db.prepare_cached(
        "SELECT id, change, time, session, undoes IS NOT NULL, credit, source, before, before_mode,
         after, after_mode, vacated, change <= coalesce((SELECT committed FROM touched
            WHERE touched.session = changes.session AND touched.path = ?1), 0)
         FROM changes WHERE path = ?1 ORDER BY id DESC LIMIT ?2",
    )?;
    let rows = statement.query_map(
        params![&*view.to_stored(path), limit.min(i64::MAX as usize)],
        |row| {
            Ok(PathRow {
                id: row.get(0)?,
                change: row.get(1)?,
                time: row.get(2)?,
                by: row.get::<_, Option<String>>(3)?.map(Into::into),
                is_undo: row.get(4)?,
                credit: Credit::from_stored(row.get(5)?),
                path: path.into(),
                source: row.get_ref(6)?.as_blob_or_null()?.map(|source| view.to_caller(source)),
                before: side(row, 7)?,
                after: side(row, 9)?,
                is_vacated: row.get(11)?,
                is_committed: row.get(12)?,
            })
        },
    )?;
    rows.collect()
}

/// The paths to which files were moved from this one.
pub(super) fn destinations(db: &Connection, view: &View, path: &[u8]) -> Result<Vec<Vec<u8>>> {
    let mut statement = db.prepare_cached("SELECT path FROM changes WHERE source = ?")?;
    statement
        .query_map([&*view.to_stored(path)], |row| Ok(view.to_caller(row.get_ref(0)?.as_blob()?)))?
        .collect()
}

pub(super) fn delta(db: &Connection, row: u64) -> Result<Option<Vec<u8>>> {
    let mut statement = db.prepare_cached("SELECT delta FROM changes WHERE id = ?")?;
    statement.query_one([row], |row| row.get(0)).optional().map(Option::flatten)
}
