//! Lets commits that finish together in one folder share its sync.
//!
//! A sync covers every rename that was made before it began. So a commit that finds one running
//! waits for it to end, and the next one then serves all commits that have waited.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use crate::sys::Folder;

/// The folders that are being synced, by device and inode.
#[derive(Default)]
pub(crate) struct FolderSyncs(Mutex<HashMap<(u64, u64), Arc<Line>>>);

#[derive(Default)]
struct Line {
    /// Held while a sync runs.
    running: Mutex<()>,
    /// The outcome of the sync that has not begun yet.
    next: Mutex<Arc<OnceLock<Result<(), Arc<io::Error>>>>>,
}

impl FolderSyncs {
    /// Returns once a sync of `folder` that began after this call has ended.
    pub fn sync(&self, folder: &Folder) -> io::Result<()> {
        if !folder.io.sync {
            return Ok(());
        }
        let Ok(id) = folder.own_status().map(|it| it.id) else { return folder.sync() };
        let line = self.0.lock().entry(id).or_default().clone();
        let own = line.next.lock().clone();
        // Of the commits that share this outcome, the first one syncs and the others wait here.
        let outcome = own.get_or_init(|| {
            let _running = line.running.lock();
            std::mem::take(&mut *line.next.lock());
            folder.sync().map_err(Arc::new)
        });
        let mut lines = self.0.lock();
        drop(line);
        if lines.get(&id).is_some_and(|it| Arc::strong_count(it) == 1) {
            lines.remove(&id);
        }
        outcome.clone().map_err(|cause| io::Error::new(cause.kind(), cause))
    }
}
