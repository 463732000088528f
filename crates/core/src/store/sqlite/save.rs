//! Writes what a batch leaves behind.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::connection::{Chain, Database, LastRow, set_sync};
use super::prune;
use crate::api::Limits;
use crate::hash::{Content, Hash};
use crate::stamp::now;
use crate::store::{ChangeRecord, Entries, FileRecord, StampRecord, Text};

/// The most deltas between a kept text and a text that is rebuilt from it.
const MAX_CHAIN: u32 = 1024;
/// What a row costs besides its text, roughly.
const ROW_BYTES: usize = 200;

struct Saving<'a> {
    db: &'a Connection,
    now: u64,
    /// A chain that started before this may soon lose its start to pruning.
    horizon: u64,
    next_id: u64,
    last: &'a mut Option<LastRow>,
}

/// Writes several batches in one transaction, and gives the ids of each one's changes.
pub(super) fn save(
    database: &mut Database,
    group: &[&Entries],
    durable: bool,
    limits: &Limits,
) -> Result<Vec<Vec<u64>>> {
    let db = &database.connection;
    if durable {
        db.pragma_update(None, "synchronous", "FULL")?;
    }
    // After an error the connection is dropped, which rolls this back.
    db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    let incoming = group.iter().map(|entries| size(entries)).sum();
    database.unchecked_bytes = database.unchecked_bytes.saturating_add(incoming);
    if database.unchecked_bytes > limits.store_bytes / 1024 {
        database.unchecked_bytes = 0;
        prune::prune(db, incoming, limits)?;
    }

    let now = now();
    let horizon = now.saturating_sub(prune::age(limits) / 7);
    let newest: Option<u64> =
        db.prepare_cached("SELECT max(id) FROM changes")?.query_one([], |row| row.get(0))?;
    database.last_row.take_if(|last| Some(last.id) != newest);
    let next_id = now.max(newest.map_or(0, |newest| newest + 1));
    let mut saving = Saving { db, now, horizon, next_id, last: &mut database.last_row };
    let ids = group.iter().map(|entries| saving.batch(entries)).collect::<Result<_>>()?;
    db.prepare_cached("COMMIT")?.execute([])?;
    if durable {
        set_sync(db, true)?;
    }
    Ok(ids)
}

fn size(entries: &Entries) -> usize {
    let files = entries.changes.iter().flat_map(|change| &change.files);
    let deltas = files.map(|file| {
        file.delta.as_ref().map_or(0, Vec::len)
            + file.snapshot.as_ref().map_or(0, |text| text.bytes.len() / 8)
    });
    let texts = entries.texts.iter().map(|text| match text {
        Text::Read(_, content) | Text::Removed(content) => content.bytes.len(),
        Text::Believed { delta, .. } => delta.len(),
    });
    deltas.chain(texts).chain(entries.stamps.iter().map(|_| 0)).map(|bytes| bytes + ROW_BYTES).sum()
}

impl Saving<'_> {
    fn batch(&mut self, entries: &Entries) -> Result<Vec<u64>> {
        for text in &entries.texts {
            self.text(text)?;
        }
        let ids =
            entries.changes.iter().map(|change| self.change(change)).collect::<Result<_>>()?;
        for stamp in &entries.stamps {
            self.stamp(stamp)?;
        }
        Ok(ids)
    }

    /// Writes a change with the ids from `self.next_id` on, and gives the first.
    fn change(&mut self, change: &ChangeRecord) -> Result<u64> {
        let id = self.next_id;
        // Paths are left before they are filled, so each path's rows follow on from each other.
        let vacated =
            change.files.iter().filter(|file| file.source.is_some()).map(|file| (file, true));
        let (removed, others): (Vec<_>, _) = change
            .files
            .iter()
            .map(|file| (file, false))
            .partition(|(file, _)| file.after.is_none());
        let rows: Vec<_> = vacated.chain(removed).chain(others).collect();
        for &(file, vacated) in &rows {
            let (path, source, after, delta) = match &file.source {
                Some(source) if vacated => (source, None, None, None),
                source => (&file.path, source.as_ref(), file.after, file.delta.as_ref()),
            };
            let chain = delta.map(|_| self.chain_through(file)).transpose()?.flatten();
            let insert =
                "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
            self.db.prepare_cached(insert)?.execute(params![
                self.next_id,
                id,
                rows.len(),
                self.now,
                change.by,
                change.run as i64,
                change.undoes,
                path,
                source,
                vacated,
                file.before.map(|side| side.hash),
                file.before.map(|side| side.mode),
                after.map(|side| side.hash),
                after.map(|side| side.mode),
                chain.map(|chain| chain.length),
                chain.map(|chain| chain.time),
                delta,
            ])?;
            let after = after.map(|side| side.hash);
            *self.last = Some(LastRow { id: self.next_id, path: path.clone(), after, chain });
            self.next_id += 1;
        }
        // Taking back an undo puts its change back in force, and so on down the line.
        let (mut target, mut undone) = (change.undoes, true);
        while let Some(id) = target {
            let mut mark = self.db.prepare_cached(
                "UPDATE changes SET undone = ?1 WHERE id >= ?2
                 AND id < (SELECT id + row_count FROM changes WHERE id = ?2) RETURNING undoes",
            )?;
            let next: Vec<Option<u64>> =
                mark.query_map(params![undone, id], |row| row.get(0))?.collect::<Result<_>>()?;
            (target, undone) = (next.first().copied().flatten().filter(|next| *next < id), !undone);
        }
        Ok(id)
    }

    /// The chain that ends with this file's delta, started anew if none leads to its old text.
    fn chain_through(&self, file: &FileRecord) -> Result<Option<Chain>> {
        let start = match file.before {
            None => Some(Chain { length: 0, time: self.now }),
            Some(before) => match (self.chain_to(&file.path, before.hash)?, &file.snapshot) {
                (Some(chain), _) if file.source.is_none() => Some(chain),
                (_, Some(snapshot)) => Some(self.keep(snapshot)?),
                _ => self.refresh(before.hash)?,
            },
        };
        Ok(start.map(|chain| Chain { length: chain.length + 1, ..chain }))
    }

    /// The chain of the path's newest row, if that ends in `hash` and may grow.
    fn chain_to(&self, path: &[u8], hash: Hash) -> Result<Option<Chain>> {
        let newest = match &*self.last { Some(last) if last.path == path => Some((last.after, last.chain)),
            _ => self
                .db
                .prepare_cached("SELECT after, chain, chain_time FROM changes WHERE path = ? ORDER BY id DESC LIMIT 1")?
                .query_one([path], |row| {
                    let chain = Option::zip(row.get(1)?, row.get(2)?).map(|(length, time)| Chain { length, time });
                    Ok((row.get(0)?, chain))
                })
                .optional()?,
        };
        let chain = newest.filter(|(after, _)| *after == Some(hash)).and_then(|(_, chain)| chain);
        Ok(chain.filter(|chain| chain.length < MAX_CHAIN && chain.time > self.horizon))
    }

    /// Finds a text that is kept whole, and puts off its pruning if that is coming near.
    fn refresh(&self, hash: Hash) -> Result<Option<Chain>> {
        let mut find =
            self.db.prepare_cached("SELECT time FROM texts WHERE hash = ? AND base IS NULL")?;
        let time: Option<u64> = find.query_one([hash], |row| row.get(0)).optional()?;
        Ok(match time {
            Some(time) if time <= self.horizon => Some(self.touch(hash)?),
            time => time.map(|time| Chain { length: 0, time }),
        })
    }

    fn touch(&self, hash: Hash) -> Result<Chain> {
        self.db
            .prepare_cached("UPDATE texts SET time = ? WHERE hash = ?")?
            .execute(params![self.now, hash])?;
        Ok(Chain { length: 0, time: self.now })
    }

    fn keep(&self, content: &Content) -> Result<Chain> {
        if let Some(chain) = self.refresh(content.hash)? {
            return Ok(chain);
        }
        self.db
            .prepare_cached("INSERT OR REPLACE INTO texts VALUES (?, ?, NULL, ?)")?
            .execute(params![content.hash, self.now, *content.bytes])?;
        Ok(Chain { length: 0, time: self.now })
    }

    fn text(&self, text: &Text) -> Result<()> {
        match text {
            Text::Read(path, content) if self.chain_to(path, content.hash)?.is_some() => {}
            Text::Read(_, content) => drop(self.keep(content)?),
            Text::Removed(content) => {
                // It has to last as long as the change that removed it.
                if self.keep(content)?.time != self.now {
                    self.touch(content.hash)?;
                }
            }
            Text::Believed { hash, base, delta } => {
                let mut insert =
                    self.db.prepare_cached("INSERT OR IGNORE INTO texts VALUES (?, ?, ?, ?)")?;
                insert.execute(params![hash, self.now, base, delta])?;
            }
        }
        Ok(())
    }

    /// A read takes no lock, so its stamp may arrive after that of a change which came later. A
    /// stored time in the future only shows that the clock was set back.
    fn stamp(
        &self,
        StampRecord { session, run, path, stamp, time }: &StampRecord,
    ) -> Result<usize> {
        let Some(stamp) = stamp else {
            let delete =
                "DELETE FROM stamps WHERE session = ?1 AND path = ?2 AND (time <= ?3 OR time > ?4)";
            return self.db.prepare_cached(delete)?.execute(params![session, path, time, self.now]);
        };
        let pages: Vec<_> = stamp.pages().iter().map(|page| (page.start, page.end)).collect();
        let pages = serde_json::to_string(&pages).unwrap_or_default();
        let upsert = "INSERT INTO stamps VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
            ON CONFLICT DO UPDATE SET time = min(max(time, ?3), ?10), hash = ?4, whole = ?5,
            pages = ?6, origin = ?7, fresh_time = ?8, run = ?9
            WHERE time <= ?3 OR time > ?10 OR hash = ?4";
        let (hash, whole, origin, run) = (stamp.hash, stamp.whole, stamp.origin(), *run as i64);
        let values =
            params![session, path, time, hash, whole, pages, origin, stamp.at, run, self.now];
        self.db.prepare_cached(upsert)?.execute(values)
    }
}
