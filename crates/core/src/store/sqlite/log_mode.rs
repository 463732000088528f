//! Chooses between SQLite's write-ahead log and its rollback journal.
//!
//! The log is faster, but its index is shared memory, which hosts do not share and 9p does not
//! have. The journal needs only file locks. The choice is stored in the database. It only ever
//! changes to the journal, because a store on a local disk may be exported to other hosts.

use rusqlite::{Connection, Result};

/// Sets the mode. This must be the connection's first use of the database.
pub(super) fn choose(db: &Connection, is_local: bool) -> Result<()> {
    if !is_local {
        // This reads a log without shared memory, once nobody else has the database open.
        db.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        use_journal(db)?;
        return db.pragma_update(None, "locking_mode", "NORMAL");
    }
    if db.pragma_query_value(None, "page_count", |row| row.get::<_, u64>(0))? == 0 {
        db.pragma_update(None, "journal_mode", "WAL")?;
    }
    match uses_log(db)? {
        true => db.pragma_update(None, "journal_size_limit", 8 << 20),
        false => use_journal(db),
    }
}

pub(super) fn uses_log(db: &Connection) -> Result<bool> {
    db.pragma_query_value(None, "journal_mode", |row| Ok(row.get_ref(0)?.as_str()? == "wal"))
}

/// NFS caches that a name is missing or a file is empty, and a host that believed either would
/// overlook the journal of one that crashed. So the journal stays, cut down to its blank header.
fn use_journal(db: &Connection) -> Result<()> {
    db.pragma_update(None, "journal_size_limit", 512)?;
    db.pragma_update(None, "journal_mode", "PERSIST")
}
