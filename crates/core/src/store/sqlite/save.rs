//! Writes a batch's changes, texts and stamps to the database.

use rusqlite::{Connection, OptionalExtension, Result, params};

use super::connection::{Chain, Database, Fault, LastRow, set_sync};
use super::files;
use super::prune::{self, Incoming, Rank};
use super::view::View;
use crate::api::Limits;
use crate::hash::{Content, Hash};
use crate::stamp::now;
use crate::store::{
    Blob, ChangeRecord, CommitRecord, Entries, FileRecord, StampRecord, Target, Targets, Text,
    ToldRecord,
};

/// The most deltas between a kept text and a text that is rebuilt from it.
const MAX_CHAIN: u32 = 1024;
/// What a row costs besides its text, roughly.
const ROW_BYTES: usize = 200;

struct Saving<'a> {
    db: &'a Connection,
    view: &'a View,
    /// How many more bytes of read texts there is room for.
    room: usize,
    now: u64,
    /// A chain that started before this has lost its start to pruning, or soon may.
    horizon: u64,
    next_id: u64,
    last: &'a mut Option<LastRow>,
    /// The session and the path that this transaction last entered in `touched`.
    touched: Option<(String, Vec<u8>)>,
}

/// What a transaction has added to the history.
#[derive(Default)]
pub(super) struct Saved {
    /// For each batch, the ids of its changes.
    pub ids: Vec<Vec<u64>>,
    pub time: u64,
    /// The id of the last row before it, and after it.
    pub rows: (u64, u64),
}

/// Writes several batches in one transaction.
pub(super) fn save(
    database: &mut Database,
    view: &View,
    group: &[&Entries],
    durable: bool,
    limits: &Limits,
) -> Result<Saved, Fault> {
    let db = &database.connection;
    if durable {
        db.pragma_update(None, "synchronous", "FULL")?;
    }
    // After an error the connection is dropped, which rolls this back.
    db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    // It may have been moved or set aside during the wait.
    if !database.is_current() {
        return Err(Fault::Replaced);
    }
    let incoming = size(group);
    let (mut room, mut has_pruned) = (usize::MAX, false);
    database.unchecked_bytes =
        database.unchecked_bytes.saturating_add(incoming.read + incoming.other);
    if database.unchecked_bytes > limits.store_bytes / 1024
        || now().abs_diff(database.checked) > prune::interval(limits)
    {
        (database.unchecked_bytes, database.checked) = (0, now());
        has_pruned = prune::by_age(db, limits)?;
        if let Some(left) = prune::by_size(db, incoming, limits)? {
            (room, has_pruned) = (left, true);
        }
    }

    let now = now();
    let (newest, evicted): (Option<u64>, u64) = db
        .prepare_cached(
            "SELECT (SELECT max(id) FROM changes), max(reads_since, whole_since) FROM upkeep",
        )?
        .query_one([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let horizon = now.saturating_sub(prune::age(limits) / 7).max(evicted);
    database.last_row.take_if(|last| Some(last.id) != newest);
    let next_id = now.max(newest.map_or(0, |newest| newest + 1));
    let mut saving = Saving {
        db,
        view,
        room,
        now,
        horizon,
        next_id,
        last: &mut database.last_row,
        touched: None,
    };
    let ids = group.iter().map(|entries| saving.batch(entries)).collect::<Result<_>>()?;
    let previous = newest.unwrap_or(0);
    let rows = (previous, if saving.next_id > next_id { saving.next_id - 1 } else { previous });
    db.prepare_cached("COMMIT")?.execute([])?;
    if durable {
        set_sync(db, true)?;
    }
    if has_pruned {
        database.wipe_log();
        files::expire_damaged(&database.path, limits.store_age);
    }
    Ok(Saved { ids, time: now, rows })
}

fn size(group: &[&Entries]) -> Incoming {
    let mut size = Incoming::default();
    for entries in group {
        for file in entries.changes.iter().flat_map(|change| &change.files) {
            size.other += ROW_BYTES
                + file.delta.as_ref().map_or(0, Vec::len)
                + file.snapshot.as_ref().map_or(0, |text| text.bytes.len() / 8);
        }
        for text in &entries.texts {
            match text {
                Text::Read(_, content) => size.read += ROW_BYTES + content.bytes.len(),
                Text::Removed(content) | Text::BeforeCommand(content) => {
                    size.other += ROW_BYTES + content.bytes.len()
                }
                Text::InGit(_) => size.other += ROW_BYTES,
                Text::Believed { delta, .. } => size.other += ROW_BYTES + delta.len(),
            }
        }
        size.other += ROW_BYTES * entries.stamps.len();
    }
    size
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
        for CommitRecord { session, paths, newest } in &entries.commits {
            let mut update = self.db.prepare_cached(
                "UPDATE touched SET committed = ? WHERE session = ? AND path = ?",
            )?;
            for path in paths {
                update.execute(params![newest, session, &*self.view.to_stored(path)])?;
            }
        }
        for ToldRecord { session, is_server, state } in &entries.told {
            let mut upsert =
                self.db.prepare_cached("INSERT OR REPLACE INTO told VALUES (?, ?, ?, ?)")?;
            upsert.execute(params![session, is_server, self.now, state])?;
        }
        Ok(ids)
    }

    /// Writes a change with the ids from `self.next_id` on, and gives the first.
    fn change(&mut self, change: &ChangeRecord) -> Result<u64> {
        let id = self.next_id;
        // Rows that vacate a path come before rows that fill one, so each path's rows are in order.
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
            let (path, source) =
                (self.view.to_stored(path), source.map(|it| self.view.to_stored(it)));
            let chain = delta.map(|_| self.chain_through(file)).transpose()?.flatten();
            let insert = "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
            self.db.prepare_cached(insert)?.execute(params![
                self.next_id,
                id,
                rows.len(),
                self.now,
                change.by,
                change.run as i64,
                change.targets.newest(),
                &*path,
                source.as_deref(),
                vacated,
                file.before.map(|side| side.hash),
                file.before.map(|side| side.mode),
                after.map(|side| side.hash),
                after.map(|side| side.mode),
                chain.map(|chain| chain.length),
                chain.map(|chain| chain.time),
                delta,
                change.note.as_ref().filter(|_| self.next_id == id),
                (!vacated).then(|| serde_json::to_string(&file.summary).unwrap_or_default()),
                file.credit as u8,
                (self.next_id == id).then(|| change.targets.to_stored(id)).flatten(),
            ])?;
            if let Some(session) = &change.by
                && self.touched.as_ref().is_none_or(|it| (&*it.0, &*it.1) != (session, &path))
            {
                self.touched = Some((session.clone(), path.to_vec()));
                let insert = "INSERT OR IGNORE INTO touched (session, path) VALUES (?, ?)";
                self.db.prepare_cached(insert)?.execute(params![session, &*path])?;
            }
            let after = after.map(|side| side.hash);
            *self.last = Some(LastRow { id: self.next_id, path: path.into(), after, chain });
            self.next_id += 1;
        }
        Targets::cascade(&change.targets.changes, |target, undone| self.mark(target, undone))?;
        Ok(id)
    }

    /// Marks the rows of a target as `undone` or not, and returns that change's own targets.
    fn mark(&self, Target { change, rows }: &Target, undone: bool) -> Result<Targets> {
        let mut find = self
            .db
            .prepare_cached("SELECT row_count, undoes, targets FROM changes WHERE id = ?")?;
        let found = find.query_one([change], |row| {
            let targets =
                Targets::from_stored(*change, row.get(1)?, row.get_ref(2)?.as_str_or_null()?);
            Ok((row.get::<_, u64>(0)?, targets))
        });
        let (count, targets) = found.optional()?.unwrap_or_default();
        // The row of a vacated path is not marked, since the moved file's own row has the mark.
        let mut update = self.db.prepare_cached(
            "UPDATE changes SET undone = ? WHERE id >= ? AND id < ? AND NOT vacated",
        )?;
        let all = rows.is_empty().then_some((0, count));
        for (start, end) in rows.iter().map(|row| (*row, row + 1)).chain(all) {
            update.execute(params![undone, change + start, change + end])?;
        }
        Ok(targets)
    }

    /// The chain that ends with this file's delta, started anew if none leads to its old text.
    fn chain_through(&self, file: &FileRecord) -> Result<Option<Chain>> {
        let start = match file.before {
            None => Some(Chain { length: 0, time: self.now }),
            Some(before) => match (self.chain_to(&file.path, before.hash)?, &file.snapshot) {
                (Some(chain), _) if file.source.is_none() => Some(chain),
                (_, Some(snapshot)) => Some(self.keep(snapshot, Rank::Change)?),
                _ => self.refresh(before.hash)?,
            },
        };
        Ok(start.map(|chain| Chain { length: chain.length + 1, ..chain }))
    }

    /// The chain of the path's newest row, if that ends in `hash` and may grow.
    fn chain_to(&self, path: &[u8], hash: Hash) -> Result<Option<Chain>> {
        let path = &*self.view.to_stored(path);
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

    fn keep(&self, content: &Content, rank: Rank) -> Result<Chain> {
        if let Some(chain) = self.refresh(content.hash)? {
            if rank > Rank::Read {
                self.db
                    .prepare_cached("UPDATE texts SET rank = ?1 WHERE hash = ?2 AND rank < ?1")?
                    .execute(params![rank as u8, content.hash])?;
            }
            return Ok(chain);
        }
        self.db
            .prepare_cached("INSERT OR REPLACE INTO texts VALUES (?, ?, NULL, ?, ?)")?
            .execute(params![content.hash, self.now, *content.bytes, rank as u8])?;
        Ok(Chain { length: 0, time: self.now })
    }

    fn text(&mut self, text: &Text) -> Result<()> {
        match text {
            Text::Read(path, content) if self.chain_to(path, content.hash)?.is_some() => {}
            Text::Read(_, content) if content.bytes.len() > self.room => {}
            Text::Read(_, content) => {
                self.room -= content.bytes.len();
                self.keep(content, Rank::Read)?;
            }
            Text::Removed(content) => {
                // It has to last as long as the change that removed it.
                if self.keep(content, Rank::Removal)?.time != self.now {
                    self.touch(content.hash)?;
                }
            }
            Text::BeforeCommand(content) => {
                if self.keep(content, Rank::Change)?.time != self.now {
                    self.touch(content.hash)?;
                }
            }
            Text::InGit(Blob { hash, id, mode, name, size }) => {
                self.db
                    .prepare_cached("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?, ?, ?, ?)")?
                    .execute(params![hash, self.now, id, mode, name, size])?;
            }
            Text::Believed { hash, base, delta } => {
                let mut insert =
                    self.db.prepare_cached("INSERT OR IGNORE INTO texts VALUES (?, ?, ?, ?, ?)")?;
                insert.execute(params![hash, self.now, base, delta, Rank::Read as u8])?;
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
        let path = &*self.view.to_stored(path);
        let Some(stamp) = stamp else {
            let delete =
                "DELETE FROM stamps WHERE session = ?1 AND path = ?2 AND (time <= ?3 OR time > ?4)";
            return self.db.prepare_cached(delete)?.execute(params![session, path, time, self.now]);
        };
        let pages: Vec<_> = stamp
            .pages()
            .iter()
            .map(|page| [page.start, page.end].map(crate::stamp::swap_form))
            .collect();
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
