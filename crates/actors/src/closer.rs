//! Closes replaced files in the background. The last close of such a file frees its blocks, and may
//! first wait for its write-back. No call needs to wait for that.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::pool::Pool;
use crate::threads::Threads;
use crate::workers::Workers;

/// Bounds the descriptors and the disk space that wait to be freed.
const MAX_WAITING: usize = 32;
/// Files gather for this long, so that the thread is woken once for many.
const GATHERING: Duration = Duration::from_millis(2);

/// One instance's access to the closing thread.
pub(crate) struct Closer {
    pub thread: Arc<ClosingThread>,
    pub pool: Pool,
}

impl Closer {
    /// Closes `file` soon, and does not block.
    pub fn close(&self, file: File) {
        if let Err(file) = self.thread.offer(file) {
            // The thread is behind, maybe on a slow disk. Each instance then closes its own.
            self.pool.clean_up(|| drop(file));
        }
    }
}

/// The thread that closes files for all instances. It runs only while there are files to close.
pub(crate) struct ClosingThread {
    workers: Arc<Workers>,
    pool: Pool,
    waiting: Mutex<Waiting>,
    stopping: Condvar,
}

#[derive(Default)]
struct Waiting {
    files: Vec<File>,
    is_stopping: bool,
}

impl ClosingThread {
    pub fn new(threads: Arc<Threads>) -> Arc<Self> {
        let workers = Workers::new("fileward-close", threads);
        let pool = Pool::new(workers.clone(), 1);
        Arc::new(Self { workers, pool, waiting: Mutex::default(), stopping: Condvar::new() })
    }

    fn offer(self: &Arc<Self>, file: File) -> Result<(), File> {
        let mut waiting = self.waiting.lock();
        if waiting.is_stopping || waiting.files.len() == MAX_WAITING {
            return Err(file);
        }
        waiting.files.push(file);
        if waiting.files.len() == 1 {
            drop(waiting);
            let thread = self.clone();
            self.pool.clean_up(move || drop(thread.gather()));
        }
        Ok(())
    }

    fn gather(&self) -> Vec<File> {
        let mut waiting = self.waiting.lock();
        self.stopping.wait_while_for(&mut waiting, |it| !it.is_stopping, GATHERING);
        std::mem::take(&mut waiting.files)
    }

    /// Lets the thread close what it has, without gathering more, and end.
    pub fn stop(&self) {
        self.waiting.lock().is_stopping = true;
        self.stopping.notify_all();
        self.workers.close();
    }
}
