//! Opens the database, and knows its format.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::log_mode;
use crate::hash::Hash;
use crate::sys::{Status, mount};

/// What leads from each format to the next, starting at an empty database.
const MIGRATIONS: [&str; 3] =
    [include_str!("format-1.sql"), include_str!("format-2.sql"), include_str!("format-3.sql")];
const FORMAT: u32 = MIGRATIONS.len() as u32;
/// Temporary views that make an older database look like this format, in this connection only.
const CHANGES_AS_IN_THIS_FORMAT: &str = "PRAGMA temp_store = MEMORY;
    CREATE TEMP VIEW changes AS SELECT *, NULL AS note, NULL AS summary, 0 AS credit,
        NULL AS targets FROM main.changes;
    CREATE TEMP VIEW touched AS SELECT DISTINCT session, path, 0 AS committed, 0 AS lost
        FROM main.changes WHERE session IS NOT NULL";
/// A longer log is emptied on close, because a process that opens the database alone first reads
/// all of the log.
const LOG_BYTES_AT_CLOSE: u64 = 128 * 1024;

thread_local! {
    /// SQLite's busy handler is a plain function, so this is how it learns when to give up.
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    #[error("it has format {0}, and this fileward reads format {FORMAT}")]
    Newer(u32),
    /// The database file was replaced or removed. The operation can start again.
    #[error("it keeps being replaced")]
    Replaced,
    #[error("it is damaged, and cannot be set aside: {0}")]
    Damaged(std::io::Error),
    #[error("the earlier store in {} cannot be moved there: {}", .0.display(), .1)]
    Unmoved(PathBuf, Box<Fault>),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Fault {
    pub fn is_damage(&self) -> bool {
        use rusqlite::Error::*;
        match self {
            Self::Sqlite(SqliteFailure(error, _)) => {
                matches!(error.code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
            }
            // A value that fileward never writes.
            Self::Sqlite(
                InvalidColumnType(..) | FromSqlConversionFailure(..) | IntegralValueOutOfRange(..),
            ) => true,
            _ => false,
        }
    }

    pub fn remedy(&self) -> &'static str {
        const HELD: &str = "Another fileward process is holding it, and may have been stopped.";
        match self {
            Self::Newer(_) => "Upgrade fileward.",
            Self::Unmoved(_, fault) => fault.remedy(),
            Self::Sqlite(error) if is_busy(error) => HELD,
            Self::Io(error) if error.kind() == std::io::ErrorKind::TimedOut => HELD,
            _ => "Check that the folder can be written and that its disk has room.",
        }
    }
}

/// How a text can be rebuilt: by this many deltas from a text that was kept at this time.
#[derive(Clone, Copy)]
pub(super) struct Chain {
    pub length: u32,
    pub time: u64,
}

/// The newest row, if this connection wrote it. It is usually the one that the next continues.
pub(super) struct LastRow {
    pub id: u64,
    pub path: Vec<u8>,
    pub after: Option<Hash>,
    pub chain: Option<Chain>,
}

pub(super) struct Database {
    pub connection: Connection,
    /// Roughly how much was stored since the size was last looked at.
    pub unchecked_bytes: usize,
    /// When the size was last looked at.
    pub checked: u64,
    pub last_row: Option<LastRow>,
    pub path: PathBuf,
    /// The device and inode of its file.
    pub id: (u64, u64),
}

fn identify(path: &Path) -> std::io::Result<(u64, u64)> {
    Status::of(path).map(|status| status.id)
}

/// A busy handler with short sleeps. Other processes write for microseconds, while SQLite's own
/// handler sleeps for milliseconds.
pub(super) fn wait_briefly(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(50 * tries.clamp(1, 20) as u64));
    DEADLINE.get().is_some_and(|deadline| Instant::now() < deadline)
}

/// Limits this thread's next wait for other processes. A very short `limit` is raised, because
/// giving up loses a change's record. A long one is lowered, because a process that needs seconds
/// has been stopped.
pub(super) fn wait_at_most(limit: Duration) {
    DEADLINE.set(Some(
        Instant::now() + limit.clamp(Duration::from_millis(500), Duration::from_secs(5)),
    ));
}

fn format(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn connect(path: &Path, sync: bool, is_local: bool) -> rusqlite::Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
        | OpenFlags::SQLITE_OPEN_NO_MUTEX
        | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(|_| false))?;
    connection.set_prepared_statement_cache_capacity(32);
    // On macOS a plain fsync leaves the bytes in the drive's cache. Elsewhere this does nothing.
    connection.pragma_update(None, "fullfsync", true)?;
    // A checkpoint costs two syncs, which would double the time of a command.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    log_mode::choose(&connection, is_local)?;
    connection.busy_handler(Some(wait_briefly))?;
    // What is pruned is overwritten with zeros, and not only marked as free.
    connection.pragma_update(None, "secure_delete", true)?;
    set_sync(&connection, sync)?;
    Ok(connection)
}

/// With `sync`, a power cut may lose the last entries but never damages the database.
pub(super) fn set_sync(connection: &Connection, sync: bool) -> rusqlite::Result<()> {
    let level = match (sync, log_mode::uses_log(connection)?) {
        (false, _) => "OFF",
        (true, true) => "NORMAL",
        (true, false) => "FULL",
    };
    connection.pragma_update(None, "synchronous", level)
}

impl Database {
    /// Opens the file with this device and inode.
    pub fn open(path: PathBuf, id: (u64, u64), sync: bool) -> Result<Self, Fault> {
        let is_local = mount::is_local(path.parent().unwrap_or(&path))?;
        // Changing the mode does not go through the busy handler, and a failed try keeps its lock.
        let mut tries = 0;
        let mut connection = loop {
            tries += 1;
            match connect(&path, sync, is_local) {
                Err(error) if is_busy(&error) && wait_briefly(tries) => {}
                // If the file was replaced, the log that was opened by name may be another
                // database's.
                _ if identify(&path).ok() != Some(id) => return Err(Fault::Replaced),
                other => break other?,
            }
        };
        let mut found = format(&connection)?;
        // A store that cannot be written cannot be migrated, but its history can still be listed.
        if (1..FORMAT).contains(&found) && connection.is_readonly(rusqlite::MAIN_DB)? {
            connection.execute_batch(CHANGES_AS_IN_THIS_FORMAT)?;
        } else if found < FORMAT {
            found = migrate(&mut connection)?;
        }
        if found > FORMAT {
            return Err(Fault::Newer(found));
        }
        Ok(Self { connection, unchecked_bytes: usize::MAX, checked: 0, last_row: None, path, id })
    }

    /// SQLite opens a file that it may not write for reading, without an error.
    pub fn require_writable(&self) -> rusqlite::Result<()> {
        let error = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_READONLY);
        match self.connection.is_readonly(rusqlite::MAIN_DB)? {
            true => Err(rusqlite::Error::SqliteFailure(error, Some("it is read-only".into()))),
            false => Ok(()),
        }
    }

    pub fn is_intact(&self) -> bool {
        let check = "PRAGMA main.integrity_check(1)";
        self.connection.query_row(check, [], |row| row.get(0)).is_ok_and(|it: String| it == "ok")
    }

    /// Empties the log, which still has old copies of pruned pages. If other processes are in the
    /// way for long, the next pruning does it.
    pub fn wipe_log(&self) {
        let deadline = DEADLINE.replace(Some(Instant::now() + Duration::from_millis(200)));
        let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        DEADLINE.set(deadline);
    }

    /// False once the file was removed or replaced.
    pub fn is_current(&self) -> bool {
        identify(&self.path).is_ok_and(|id| id == self.id)
    }
}

/// Brings an empty or older database to this format, unless another process gets there first.
fn migrate(connection: &mut Connection) -> rusqlite::Result<u32> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if let Some(steps @ [_, ..]) = MIGRATIONS.get(format(&transaction)? as usize..) {
        steps.iter().try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "user_version", FORMAT)?;
    }
    transaction.commit()?;
    // Format 1 left pruned data in its free pages. VACUUM needs disk space, so it is allowed to
    // fail.
    if connection.pragma_query_value(None, "freelist_count", |row| row.get::<_, u64>(0))? > 0 {
        let _ = connection.execute_batch("VACUUM");
    }
    format(connection)
}

impl Drop for Database {
    fn drop(&mut self) {
        let log = self.path.with_extension("db-wal").metadata();
        if log.is_ok_and(|log| log.len() > LOG_BYTES_AT_CLOSE) && self.is_current() {
            // If others are using the database, one of them will get to it.
            let _ = self.connection.busy_handler(Some(|_| false));
            let _ = self.connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }
}
