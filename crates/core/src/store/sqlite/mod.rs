//! The store as one SQLite database, which all processes on a root share.

mod connection;
mod log_mode;
mod prune;
mod query;
mod rebuild;
mod save;

use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql};

use self::connection::{Database, FILE_NAME, Fault};
use super::{ChangeRecord, Entries, Filter, Records, StoredStamp, Transition};
use crate::api::{Detail, Error, Limits, Result};
use crate::fs::Disk;
use crate::hash::{Content, Hash};

pub(super) struct Store {
    disk: Arc<Disk>,
    limits: Limits,
    database: Mutex<Option<Database>>,
    /// Saves that wait for the database. Whoever gets it writes them all in one transaction.
    waiting: Mutex<Vec<Arc<Save>>>,
}

struct Save {
    entries: Arc<Entries>,
    durable: bool,
    ids: OnceLock<Result<Vec<u64>>>,
}

impl Store {
    pub fn new(disk: Arc<Disk>, limits: Limits) -> Self {
        Self { disk, limits, database: Mutex::new(None), waiting: Mutex::default() }
    }

    /// Runs `job` on the database. A missing one is made if `create`, and else counts as empty.
    fn with<T: Default>(
        &self,
        slot: &mut Option<Database>,
        create: bool,
        job: impl FnOnce(&mut Database) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let run = || {
            // Taken out, so that after a failure the next call starts with a new connection.
            let mut database = match slot.take().filter(Database::is_current) {
                Some(database) => database,
                None => match self.disk.state_file(FILE_NAME, create)? {
                    Some(path) => Database::open(path, self.disk.io.sync)?,
                    None => return Ok(T::default()),
                },
            };
            let value = job(&mut database)?;
            *slot = Some(database);
            Ok(value)
        };
        run().map_err(|fault: Fault| {
            let folder = self.disk.roots.first().join(".fileward");
            let message = format!(
                "The store in {} cannot be used: {fault}. {}",
                folder.display(),
                fault.remedy()
            );
            Error::Io(Detail::new(message))
        })
    }

    /// Takes the connection. From now, other processes are waited for only so long.
    fn lock(&self) -> MutexGuard<'_, Option<Database>> {
        connection::wait_at_most(self.limits.wait);
        self.database.lock()
    }

    fn read<T: Default>(&self, job: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.with(&mut self.lock(), false, |database| job(&database.connection))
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
            let saved = self.with(&mut slot, true, |database| {
                save::save(database, &entries, durable, &self.limits)
            });
            for (index, save) in group.iter().enumerate() {
                save.ids.get_or_init(|| {
                    saved.as_ref().map(|ids| ids[index].clone()).map_err(Error::clone)
                });
            }
        }
        drop(slot);
        own.ids.get().cloned().unwrap_or_else(|| {
            Err(Error::Io(Detail::new("The thread that was storing it panicked.")))
        })
    }

    fn stamp(&self, session: &str, path: &[u8]) -> Result<Option<StoredStamp>> {
        // A stamp that could not be stored or moved on would refuse its session for ever.
        self.with(&mut self.lock(), true, |database| {
            database.require_writable()?;
            query::stamp(&database.connection, session, path)
        })
    }

    fn stamped_paths(&self, session: &str) -> Result<Vec<Vec<u8>>> {
        self.read(|db| query::stamped_paths(db, session))
    }

    fn changes(&self, filter: &Filter<'_>) -> Result<Vec<ChangeRecord>> {
        self.read(|db| query::changes(db, filter))
    }

    fn transitions(
        &self,
        path: &[u8],
        since: u64,
        with_deltas: bool,
        visit: &mut dyn FnMut(Transition) -> bool,
    ) -> Result<()> {
        self.read(|db| query::transitions(db, path, since, with_deltas, visit))
    }

    fn text(&self, path: &[u8], hash: Hash, known: Option<&Content>) -> Result<Option<Content>> {
        // The deltas are applied after the connection is free again.
        let recipe = self.read(|db| rebuild::find(db, path, hash, known))?;
        Ok(recipe.and_then(|recipe| recipe.follow(hash)))
    }

    fn close(&self) {
        self.database.lock().take();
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
