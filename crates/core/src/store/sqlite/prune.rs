//! Keeps the store within its age and its size.

use rusqlite::{Connection, OptionalExtension, Result};

use crate::api::Limits;
use crate::stamp::now;

const WEEK: u64 = 7 * 24 * 60 * 60 * 1_000_000;
/// SQLite holds the rows that a statement removes in memory, which the thread's heap then keeps.
const ROWS_AT_ONCE: u64 = 1000;

/// The order in which entries give way when the store is full. The numbers are stored.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Rank {
    /// Texts that were read. Without one, a stale call lacks its diff or cannot merge.
    Read = 0,
    /// Changes that delete nothing, and the texts kept for them.
    Change = 1,
    /// Deleted files, of which this may be the only copy. Stamps are small, and stay as long.
    Removal = 2,
}

/// The bytes that a transaction is about to add.
#[derive(Clone, Copy, Default)]
pub(super) struct Incoming {
    pub read: usize,
    pub other: usize,
}

/// The age limit in microseconds.
pub(super) fn age(limits: &Limits) -> u64 {
    limits.store_age.as_micros().try_into().unwrap_or(u64::MAX)
}

/// How often entries are checked for their age: hourly by default. The check is slow, as stamps
/// have no index by time.
pub(super) fn interval(limits: &Limits) -> u64 {
    age(limits) / (7 * 24)
}

/// Removes what is past the age limit, and says whether it was time to look.
pub(super) fn by_age(db: &Connection, limits: &Limits) -> Result<bool> {
    let now = now();
    let pruned: u64 = db.query_one("SELECT pruned FROM upkeep", [], |row| row.get(0))?;
    let is_due = now.abs_diff(pruned) > interval(limits);
    if is_due {
        for rank in [Rank::Read, Rank::Change, Rank::Removal] {
            remove_before(db, rank, now.saturating_sub(age(limits)))?;
        }
        // The fact that a change was pruned is remembered for another week.
        let forget = "DELETE FROM touched WHERE lost BETWEEN 1 AND ? AND NOT EXISTS
            (SELECT 1 FROM changes WHERE changes.path = touched.path AND changes.session = touched.session)";
        for forget in [forget, "DELETE FROM lost_notes WHERE lost <= ?"] {
            db.execute(forget, [now.saturating_sub(age(limits).saturating_add(WEEK))])?;
        }
        db.execute("UPDATE upkeep SET pruned = ?", [now])?;
    }
    Ok(is_due)
}

/// Prunes the store if it is too full, and then returns how much room is left for read texts. Freed
/// pages are used again, so the file stops growing.
pub(super) fn by_size(
    db: &Connection,
    incoming: Incoming,
    limits: &Limits,
) -> Result<Option<usize>> {
    // The margin is for the log, and for what other processes add before they look.
    let [low, high] = [75, 90].map(|percent| limits.store_bytes / 100 * percent);
    if used_bytes(db)? + incoming.read + incoming.other <= high {
        return Ok(None);
    }
    for rank in [Rank::Read, Rank::Change, Rank::Removal] {
        let wanted = incoming.other + if rank == Rank::Read { incoming.read } else { 0 };
        // Reads must not push out the history, but a nearly full history has to leave them some
        // room.
        if rank == Rank::Change && used_bytes(db)? + wanted <= (low + high) / 2 {
            break;
        }
        while used_bytes(db)? + wanted > low
            && let Some(oldest) = oldest(db, rank)?
        {
            let time = oldest + 1 + now().saturating_sub(oldest) / 16;
            remove_before(db, rank, time)?;
            let column = if rank == Rank::Read { "reads_since" } else { "whole_since" };
            db.execute(&format!("UPDATE upkeep SET {column} = max({column}, ?)"), [time])?;
        }
    }
    Ok(Some(high.saturating_sub(used_bytes(db)? + incoming.other)))
}

fn used_bytes(db: &Connection) -> Result<usize> {
    let pragma = |name| db.pragma_query_value(None, name, |row| row.get::<_, usize>(0));
    Ok(pragma("page_count")?.saturating_sub(pragma("freelist_count")?) * pragma("page_size")?)
}

/// An SQL condition that is true for the first row of a change that deletes no file.
const DELETES_NOTHING: &str = "id = change AND NOT EXISTS (SELECT 1 FROM changes AS part
    WHERE part.id >= changes.id AND part.id < changes.id + changes.row_count
    AND part.after IS NULL AND NOT part.vacated)";

fn oldest(db: &Connection, rank: Rank) -> Result<Option<u64>> {
    let others = match rank {
        Rank::Read => "SELECT NULL",
        Rank::Change => &format!("SELECT min(id) FROM changes WHERE {DELETES_NOTHING}"),
        Rank::Removal => "SELECT min(id) FROM changes UNION ALL SELECT min(time) FROM stamps",
    };
    let texts = "SELECT min(time) AS time FROM texts WHERE rank = ?";
    let query = format!("SELECT min(time) FROM ({texts} UNION ALL {others})");
    db.query_one(&query, [rank as u8], |row| row.get(0))
}

fn remove_before(db: &Connection, rank: Rank, time: u64) -> Result<()> {
    db.execute("DELETE FROM texts WHERE rank = ? AND time < ?", [rank as u64, time])?;
    let chosen = match rank {
        Rank::Read => return Ok(()),
        Rank::Change => DELETES_NOTHING,
        Rank::Removal => {
            db.execute("DELETE FROM stamps WHERE time < ?", [time])?;
            db.execute("DELETE FROM blobs WHERE time < ?", [time])?;
            db.execute("DELETE FROM told WHERE time < ?", [time])?;
            "id = change"
        }
    };
    let mut find_end =
        db.prepare("SELECT id FROM changes WHERE id >= ? AND id < ? ORDER BY id LIMIT 1 OFFSET ?")?;
    let mut start = 0;
    while start < time {
        let end = find_end.query_one([start, time, ROWS_AT_ONCE], |row| row.get(0)).optional()?;
        let end = end.unwrap_or(time);
        remove_changes(db, chosen, [start, end])?;
        start = end;
    }
    Ok(())
}

/// Removes the changes whose first row is in the range `ids` and meets the SQL condition `chosen`.
fn remove_changes(db: &Connection, chosen: &str, ids: [u64; 2]) -> Result<()> {
    // A change goes with all its files, also those whose ids are past the range.
    let pruned = format!(
        "FROM changes WHERE id >= ?1 AND id <
            (SELECT change + row_count FROM changes WHERE id < ?2 ORDER BY id DESC LIMIT 1)
         AND change IN (SELECT id FROM changes WHERE id >= ?1 AND id < ?2 AND {chosen})"
    );
    let note = format!(
        "UPDATE touched SET lost = max(lost, gone.newest) FROM
            (SELECT session, path, max(change) AS newest {pruned} GROUP BY session, path) AS gone
         WHERE touched.session = gone.session AND touched.path = gone.path"
    );
    db.execute(&note, ids)?;
    let notes = format!(
        "INSERT INTO lost_notes SELECT session, note, change {pruned}
         AND session IS NOT NULL AND note IS NOT NULL
         ON CONFLICT DO UPDATE SET lost = max(lost, excluded.lost)"
    );
    db.execute(&notes, ids)?;
    db.execute(&format!("DELETE {pruned}"), ids).map(drop)
}
