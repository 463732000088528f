//! The store as one SQLite database, which all processes on a work tree or a root share.

mod authorship;
mod commands;
mod connection;
mod files;
mod import;
mod log_mode;
mod open;
mod open_stores;
mod prune;
mod query;
mod rebuild;
mod recent;
mod save;
mod view;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql};

use self::connection::Fault;
use self::open::{Opened, Opener};
use self::open_stores::{Listing, Slot};
use self::recent::Newest;
use self::view::View;
use super::{
    Authored, Blob, ChangeRecord, Entries, Filter, Lost, PathRow, Recent, Records, StoredStamp,
    Touched, Transition,
};
use crate::api::{Detail, Error, Limits, Result};
use crate::fs::Disk;
use crate::hash::{Content, Hash};

/// Enough to set aside both a store and one that is to be moved into it.
const TRIES: usize = 3;

pub(super) struct Store {
    opener: Opener,
    limits: Limits,
    database: Arc<Slot>,
    /// Saves that wait for the database. Whoever gets it writes them all in one transaction.
    waiting: Mutex<Vec<Arc<Save>>>,
    /// The newest changes, cached once a session has asked for them.
    newest: Mutex<Option<Newest>>,
}

struct Save {
    entries: Arc<Entries>,
    durable: bool,
    ids: OnceLock<Result<Vec<u64>>>,
}

impl Store {
    pub fn new(disk: Arc<Disk>, limits: Limits) -> Self {
        let opener = Opener { disk, notice: Mutex::default() };
        Self {
            opener,
            limits,
            database: Arc::default(),
            waiting: Mutex::default(),
            newest: Mutex::default(),
        }
    }

    /// Runs `job` on the database. A missing one is made if `create`, and else counts as empty.
    fn with<T: Default>(
        &self,
        slot: &mut Option<(Opened, Listing)>,
        create: bool,
        mut job: impl FnMut(&mut Opened) -> Result<T, Fault>,
    ) -> Result<T> {
        let mut run = || {
            // Taken out, so that after a failure the next call starts with a new connection.
            let (mut opened, listing) = match slot.take().filter(|it| it.0.database.is_current()) {
                Some(open) => open,
                None => {
                    let listing = Listing::new(&self.database);
                    let Some(opened) = self.opener.open(create)? else { return Ok(T::default()) };
                    // Moving a store may have used up the time to wait.
                    connection::wait_at_most(self.limits.wait);
                    (opened, listing)
                }
            };
            let value =
                job(&mut opened).map_err(|fault| self.opener.mend_opened(&opened, fault))?;
            listing.mark_used();
            *slot = Some((opened, listing));
            Ok(value)
        };
        let mut outcomes = std::iter::repeat_with(&mut run).take(TRIES);
        let outcome = outcomes.find(|outcome| !matches!(outcome, Err(Fault::Replaced)));
        outcome.unwrap_or(Err(Fault::Replaced)).map_err(|fault| {
            let message = format!(
                "The store in {} cannot be used: {fault}. {}",
                self.opener.folder().display(),
                fault.remedy()
            );
            Error::Io(Detail::new(message))
        })
    }

    /// Locks the connection, and starts the time limit on waiting for other processes.
    fn lock(&self) -> MutexGuard<'_, Option<(Opened, Listing)>> {
        connection::wait_at_most(self.limits.wait);
        self.database.lock()
    }

    fn read<T: Default>(
        &self,
        mut job: impl FnMut(&Connection, &View) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.with(&mut self.lock(), false, |it| Ok(job(&it.database.connection, &it.view)?))
    }
}

impl Records for Store {
    fn save(&self, entries: &Arc<Entries>, durable: bool) -> Result<Vec<u64>> {
        let own = Arc::new(Save { entries: entries.clone(), durable, ids: OnceLock::new() });
        self.waiting.lock().push(own.clone());
        let mut slot = self.lock();
        if own.ids.get().is_none() {
            let group = std::mem::take(&mut *self.waiting.lock());
            let entries: Vec<_> = group.iter().map(|save| &*save.entries).collect();
            let durable = group.iter().any(|save| save.durable);
            let saved = self.with(&mut slot, true, |opened| {
                save::save(&mut opened.database, &opened.view, &entries, durable, &self.limits)
            });
            if let (Ok(saved), Some(newest)) = (&saved, &mut *self.newest.lock()) {
                let changes =
                    entries.iter().flat_map(|it| &it.changes).zip(saved.ids.iter().flatten());
                let time = saved.time;
                newest.extend(
                    saved.rows,
                    changes.map(|(it, id)| ChangeRecord { id: *id, time, ..it.without_text() }),
                );
            }
            for (index, save) in group.iter().enumerate() {
                save.ids.get_or_init(|| {
                    saved.as_ref().map(|saved| saved.ids[index].clone()).map_err(Error::clone)
                });
            }
        }
        drop(slot);
        own.ids.get().cloned().unwrap_or_else(|| {
            Err(Error::Io(Detail::new("The thread that was storing it panicked.")))
        })
    }

    fn stamp(&self, session: &str, path: &[u8]) -> Result<Option<StoredStamp>> {
        // This needs a writable store: a stamp that cannot be updated would refuse its session for
        // ever.
        self.with(&mut self.lock(), true, |Opened { database, view, .. }| {
            database.require_writable()?;
            Ok(query::stamp(&database.connection, session, &view.to_stored(path))?)
        })
    }

    fn stamped_paths(&self, session: &str) -> Result<Vec<Vec<u8>>> {
        self.read(|db, view| query::stamped_paths(db, view, session))
    }

    fn changes(&self, filter: &Filter<'_>) -> Result<Vec<ChangeRecord>> {
        self.read(|db, view| query::changes(db, view, filter))
    }

    fn touched(&self, session: Option<&str>) -> Result<Vec<Touched>> {
        self.read(|db, view| authorship::touched(db, view, session))
    }

    fn rows(&self, path: &[u8], limit: usize) -> Result<Vec<PathRow>> {
        self.read(|db, view| authorship::rows(db, view, path, limit))
    }

    fn destinations(&self, path: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.read(|db, view| authorship::destinations(db, view, path))
    }

    fn delta(&self, row: u64) -> Result<Option<Vec<u8>>> {
        self.read(|db, _| authorship::delta(db, row))
    }

    fn changes_after(&self, id: u64, has_saved: bool) -> Result<Recent> {
        if let Some(newest) =
            self.newest.lock().as_ref().filter(|it| has_saved && it.is_current && it.reaches(id))
        {
            return Ok(newest.after(id));
        }
        let recent = self.read(|db, view| {
            let mut newest = self.newest.lock();
            Newest::load(&mut newest, db, view, id).map(|()| newest.as_ref().map(|it| it.after(id)))
        });
        Ok(recent?.unwrap_or(Recent { are_all: true, ..Recent::default() }))
    }

    fn latest_deltas(
        &self,
        session: Option<&str>,
        are_own: bool,
        since: u64,
    ) -> Result<Vec<Authored>> {
        self.read(|db, view| query::latest_deltas(db, view, session, are_own, since))
    }

    fn told(&self, session: &str, is_server: bool) -> Result<Option<String>> {
        self.read(|db, _| query::told(db, session, is_server))
    }

    fn newest_change(&self) -> Result<u64> {
        self.read(|db, _| query::newest_change(db))
    }

    fn has_gap_after(&self, id: u64) -> Result<bool> {
        Ok(self.read(|db, _| query::has_gap_after(db, id).map(Some))?.unwrap_or(id > 0))
    }

    fn lost(&self, session: &str, note: Option<&str>) -> Result<Lost> {
        self.read(|db, _| query::lost(db, session, note))
    }

    fn files_in(&self, folder: &Path) -> [PathBuf; 2] {
        files::written(folder)
    }

    fn connection_id(&self) -> Option<u64> {
        self.database.lock().as_ref().map(|(_, listing)| listing.0)
    }

    fn transitions(
        &self,
        path: &[u8],
        since: u64,
        with_deltas: bool,
        visit: &mut dyn FnMut(Transition) -> bool,
    ) -> Result<()> {
        self.read(|db, view| {
            query::transitions(db, &view.to_stored(path), since, with_deltas, visit)
        })
    }

    fn text(
        &self,
        path: &[u8],
        hash: Hash,
        known: Option<&Content>,
        ids: Range<u64>,
    ) -> Result<Option<Content>> {
        // The deltas are applied after the connection is free again.
        let recipe =
            self.read(|db, view| rebuild::find(db, &view.to_stored(path), hash, known, &ids))?;
        Ok(recipe.and_then(|recipe| recipe.follow(hash)))
    }

    fn are_kept(&self, hashes: &[Hash], since: u64) -> Result<Vec<bool>> {
        let mut kept = self.read(|db, _| commands::are_kept(db, hashes, since))?;
        kept.resize(hashes.len(), false);
        Ok(kept)
    }

    fn blobs_around(&self, hash: Hash) -> Result<Vec<Blob>> {
        self.read(|db, _| commands::blobs_around(db, hash))
    }

    fn take_notice(&self) -> Option<String> {
        self.opener.notice.lock().take()
    }

    fn close(&self) {
        *self.database.lock() = None;
        *self.newest.lock() = None;
    }
}

impl ToSql for Hash {
    fn to_sql(&self, target: Assign<'_>) -> rusqlite::Result<()> {
        self.0.to_sql(target)
    }
}

impl FromSql for Hash {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}
