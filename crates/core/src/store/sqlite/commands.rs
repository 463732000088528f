//! Reads what is kept for shell commands: the texts from before they ran, and the git blobs that
//! stand for texts.

use rusqlite::{Connection, Result, params};

use super::prune::Rank;
use crate::hash::Hash;
use crate::store::Blob;

/// How many blobs are fetched from git together.
const GROUP: usize = 256;

/// For each hash, whether its text was stored after `since`, for some reason other than a read.
pub(super) fn are_kept(db: &Connection, hashes: &[Hash], since: u64) -> Result<Vec<bool>> {
    // One transaction takes its locks only once.
    let db = db.unchecked_transaction()?;
    let mut find = db.prepare_cached(
        "SELECT 1 FROM texts WHERE hash = ? AND base IS NULL AND time > ? AND rank >= ?",
    )?;
    hashes.iter().map(|hash| find.exists(params![hash, since, Rank::Change as u8])).collect()
}

/// The blob of `hash`, if there is one, with its neighbours in the same change.
pub(super) fn blobs_around(db: &Connection, hash: Hash) -> Result<Vec<Blob>> {
    db.prepare_cached(
        "SELECT near.hash, near.id, near.mode, near.name, near.size FROM blobs AS one JOIN blobs AS near
         ON near.rowid BETWEEN one.rowid / ?2 * ?2 AND one.rowid / ?2 * ?2 + ?2 - 1
         AND near.time = one.time WHERE one.hash = ?1",
    )?
    .query_map(params![hash, GROUP], |row| {
        let (hash, id, mode) = (row.get(0)?, row.get(1)?, row.get(2)?);
        Ok(Blob { hash, id, mode, name: row.get(3)?, size: row.get(4)? })
    })?
    .collect()
}
