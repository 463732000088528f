//! What a commit is asked to do, and what came of it.

use std::io;
use std::sync::Arc;

use crate::api::{Detail, Effect, Error};

/// The new state of the file at an index of the locked files. `None` removes it.
pub(crate) type Rewrite = (usize, Option<Wanted>);

/// What a path is to hold after a commit.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub bytes: Arc<Vec<u8>>,
    pub identity: Identity,
    /// Set where the file is to gain or lose its execute bits.
    pub executable: Option<bool>,
}

/// Which file a path's new bytes belong to, and so whose attributes they get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Identity {
    /// The file that was loaded at this index: the same path, or the source of a move.
    Loaded(usize),
    /// A new file, with the usual mode or with this `st_mode`, which may be a link's.
    New(Option<u32>),
}

/// A commit whose change is in the files.
#[derive(Debug, Default)]
pub(crate) struct Committed {
    /// Set when a sync failed after the change became visible.
    pub not_durable: Option<Error>,
}

impl Committed {
    pub fn after_sync(path: &str, synced: io::Result<()>) -> Self {
        let not_durable = synced.err().map(|cause| {
            let message = format!(
                "The change to {path} is in place, but the system could not confirm that it is \
                 on disk: {cause}. Do not repeat it. Check the disk."
            );
            Error::NotDurable(Detail::about(path, message).caused_by(cause))
                .with_effect(Effect::Applied)
        });
        Self { not_durable }
    }
}
