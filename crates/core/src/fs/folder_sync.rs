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

type Outcome = OnceLock<Result<(), Arc<io::Error>>>;

#[derive(Default)]
struct Line {
    /// Held while a sync runs.
    running: Mutex<()>,
    /// The outcome of the sync that has not begun yet.
    next: Mutex<Arc<Outcome>>,
}

impl FolderSyncs {
    /// Returns once a sync of `folder` that began after this call has ended.
    pub fn sync(&self, folder: &Folder) -> io::Result<()> {
        if !folder.io.sync {
            return Ok(());
        }
        let Ok(id) = folder.own_status().map(|it| it.id) else { return folder.sync() };
        self.share(id, || folder.sync())
    }

    fn share(&self, id: (u64, u64), sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let line = self.0.lock().entry(id).or_default().clone();
        let own = line.next.lock().clone();
        // Of the commits that share this outcome, the first one syncs and the others wait here.
        let outcome = own.get_or_init(|| {
            let _running = line.running.lock();
            std::mem::take(&mut *line.next.lock());
            sync().map_err(Arc::new)
        });
        let mut lines = self.0.lock();
        drop(line);
        if lines.get(&id).is_some_and(|it| Arc::strong_count(it) == 1) {
            lines.remove(&id);
        }
        outcome.clone().map_err(|cause| io::Error::new(cause.kind(), cause))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_commit_is_covered_only_by_a_sync_that_began_after_its_rename() {
        let (syncs, [renamed, durable, count]) =
            (FolderSyncs::default(), [0; 3].map(AtomicUsize::new));
        let commit = || {
            let own = renamed.fetch_add(1, SeqCst) + 1;
            let sync = || {
                let covered = renamed.load(SeqCst);
                std::thread::sleep(Duration::from_millis(1));
                durable.fetch_max(covered, SeqCst);
                count.fetch_add(1, SeqCst);
                Ok(())
            };
            syncs.share((1, 1), sync).unwrap();
            assert!(durable.load(SeqCst) >= own);
        };
        std::thread::scope(|scope| {
            (0..8).for_each(|_| drop(scope.spawn(|| (0..25).for_each(|_| commit()))));
        });
        assert!(count.load(SeqCst) < 200);
        assert!(syncs.0.lock().is_empty());
    }
}
