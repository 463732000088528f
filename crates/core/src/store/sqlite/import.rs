//! Moves the store that a root has in its state folder into the store of its work tree.
//!
//! Several roots may each have an old store, so the rows are copied, in one transaction that also
//! records how far the copy got. If a process is killed before it removes the old store, the next
//! one copies only what was added since.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::connection::{Database, Fault, set_sync};
use super::files::Locked;
use super::view::View;
use crate::sys::path_bytes;

/// Copies all of `old` into `new`, and removes it. After an error, `new` must be dropped.
pub(super) fn import(
    new: &Database,
    old: &Database,
    files: &Locked,
    view: &View,
) -> Result<(), Fault> {
    // The old store's name, in its `upkeep` table, must be on disk before the new store refers to
    // it.
    old.wipe_log();
    // A server that started before `git init` may still be writing there. It is held up until
    // the files are gone, and then finds the new store.
    old.connection.execute_batch("BEGIN IMMEDIATE")?;
    let db = &new.connection;
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY")?;
    db.execute("ATTACH CAST(? AS TEXT) AS old", [path_bytes(&old.path)])?;
    // `BEGIN IMMEDIATE` would lock both databases. A first statement that writes locks only one.
    db.execute_batch("BEGIN; UPDATE main.upkeep SET pruned = 0")?;
    copy(db, view)?;
    db.execute_batch("COMMIT; DETACH old")?;
    set_sync(db, view.disk.io.sync)?;
    Ok(files.remove()?)
}

fn copy(db: &Connection, view: &View) -> Result<()> {
    db.execute_batch("CREATE TEMP TABLE paths (was BLOB PRIMARY KEY, now BLOB)")?;
    let mut paths = db.prepare("SELECT path FROM old.changes UNION SELECT path FROM old.stamps UNION SELECT path FROM old.touched")?;
    let mut insert = db.prepare("INSERT INTO paths VALUES (?, ?)")?;
    for path in paths.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
        let path = path?;
        insert.execute(params![path, &*view.to_stored(&path)])?;
    }

    let root = view.to_stored(b"");
    let earlier = "SELECT newest, shift FROM main.imports
        WHERE root = ? AND store = (SELECT name FROM old.upkeep)";
    let (copied, mut shift): (u64, u64) = db
        .query_one(earlier, [&*root], |row| Ok((row.get(0)?, row.get(1)?)))
        .optional()?
        .unwrap_or_default();
    // Ids are times, so they clash only by chance, or if one store began as a copy of another.
    let mut clashes = db.prepare(
        "SELECT 1 FROM old.changes AS o JOIN main.changes AS m ON m.id = o.id + ?2 WHERE o.id > ?1",
    )?;
    while clashes.exists([copied, shift])? {
        shift += 1;
    }
    db.execute(
        "INSERT INTO main.changes SELECT id + ?2, change + ?2, row_count, time, session, run,
            undoes + ?2, undone, (SELECT now FROM paths WHERE was = path),
            (SELECT now FROM paths WHERE was = source), vacated, before, before_mode, after,
            after_mode, chain, chain_time, delta, note, summary, credit, targets
         FROM old.changes WHERE id > ?1",
        [copied, shift],
    )?;
    db.execute(
        "INSERT OR REPLACE INTO main.imports VALUES (?1, (SELECT name FROM old.upkeep),
            coalesce((SELECT max(id) FROM old.changes), ?2), ?3)",
        params![&*root, copied, shift],
    )?;
    db.execute_batch(
        "INSERT INTO main.texts SELECT * FROM old.texts WHERE true ON CONFLICT DO UPDATE SET
            time = max(time, excluded.time), rank = max(rank, excluded.rank),
            base = iif(base IS NULL, NULL, excluded.base),
            bytes = iif(base IS NULL, bytes, excluded.bytes);
         INSERT OR REPLACE INTO main.stamps
            SELECT session, now, time, hash, whole, pages, origin, fresh_time, run
            FROM old.stamps AS o JOIN paths ON was = path WHERE NOT EXISTS (SELECT 1 FROM main.stamps
                AS m WHERE m.session = o.session AND m.path = now AND m.time >= o.time);
         INSERT OR IGNORE INTO main.touched
            SELECT session, now, committed, lost FROM old.touched JOIN paths ON was = path;
         INSERT INTO main.lost_notes SELECT * FROM old.lost_notes WHERE true
            ON CONFLICT DO UPDATE SET lost = max(lost, excluded.lost);
         UPDATE main.upkeep SET
            reads_since = max(reads_since, (SELECT reads_since FROM old.upkeep)),
            whole_since = max(whole_since, (SELECT whole_since FROM old.upkeep));
         DELETE FROM paths;",
    )
}
