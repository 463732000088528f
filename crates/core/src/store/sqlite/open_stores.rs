//! Bounds how many databases the process has open, by closing the least recently used.
//!
//! Only SQLite closes their descriptors. It keeps one open while another connection of the process
//! has a lock on the same file, because closing it would end that lock.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Weak};

use lru::LruCache;
use parking_lot::Mutex;

use super::open::Opened;
use crate::sys::max_open_files;

/// Where a store has its database while that is open.
pub(super) type Slot = Mutex<Option<(Opened, Listing)>>;

static OPEN: LazyLock<Mutex<LruCache<u64, Weak<Slot>>>> =
    LazyLock::new(|| LruCache::unbounded().into());

/// How many databases may be open. Each has four descriptors, so together they take at most a
/// quarter of the process's limit.
fn max_open() -> usize {
    (max_open_files() / 16).clamp(1, 256) as usize
}

/// Counts a database as open until this is dropped.
pub(super) struct Listing(pub u64);

impl Listing {
    /// Lists the database that `slot` is about to get, and makes room for it.
    pub fn new(slot: &Arc<Slot>) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let (listing, max) = (Self(NEXT.fetch_add(1, Relaxed)), max_open());
        OPEN.lock().put(listing.0, Arc::downgrade(slot));
        let is_over = || OPEN.lock().len() > max;
        if is_over() {
            // Closing may wait for a disk, so the list is not locked meanwhile.
            let oldest: Vec<_> = OPEN.lock().iter().rev().map(|(_, it)| it.clone()).collect();
            for slot in oldest.iter().take_while(|_| is_over()).filter_map(Weak::upgrade) {
                // A database that is in use stays open. There are no more of those than threads.
                slot.try_lock().into_iter().for_each(|mut slot| *slot = None);
            }
        }
        listing
    }

    pub fn mark_used(&self) {
        OPEN.lock().promote(&self.0);
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        OPEN.lock().pop(&self.0);
    }
}
