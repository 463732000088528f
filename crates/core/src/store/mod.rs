//! The store keeps what outlives the process: the history, the texts that the history and sessions
//! refer to, and the stamps of named sessions. A path here is the bytes of a path relative to the
//! first root, even where several roots share one store.

mod records;
#[cfg(feature = "sqlite")]
mod sqlite;
mod targets;

use std::sync::Arc;

pub(crate) use records::*;
pub(crate) use targets::{Target, Targets};

use crate::api::Limits;
use crate::fs::Disk;

/// The store of the first root, which touches no disk until it is used. `None` without SQLite.
pub(crate) fn open(disk: &Arc<Disk>, limits: &Limits) -> Option<Box<dyn Records>> {
    #[cfg(feature = "sqlite")]
    return Some(Box::new(sqlite::Store::new(disk.clone(), limits.clone())));
    #[cfg(not(feature = "sqlite"))]
    {
        let _ = (disk, limits);
        None
    }
}
