//! The texts held in memory for later diffs and merges, within one budget.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;

use crate::hash::{Content, Hash};

/// What an entry costs besides its bytes, so that many tiny files stay within the budget too.
const ENTRY_BYTES: usize = 256;

pub(crate) struct TextCache {
    budget: usize,
    state: Mutex<State>,
}

struct State {
    entries: LruCache<Hash, Entry>,
    used: usize,
}

struct Entry {
    content: Content,
    was_read: bool,
}

impl Entry {
    fn cost(&self) -> usize {
        self.content.bytes.capacity() + ENTRY_BYTES
    }
}

impl TextCache {
    pub fn new(budget: usize) -> Self {
        Self { budget, state: Mutex::new(State { entries: LruCache::unbounded(), used: 0 }) }
    }

    /// The size of the largest text that is cached. It leaves room for others.
    pub fn largest(&self) -> usize {
        self.budget / 2
    }

    pub fn get(&self, hash: Hash) -> Option<Content> {
        self.state.lock().entries.get(&hash).map(|entry| entry.content.clone())
    }

    /// Finds the hash of `bytes`. If they equal the cached text of `likely`, a comparison shows
    /// that much faster than hashing.
    pub fn identify(&self, bytes: Arc<Vec<u8>>, likely: Option<Hash>) -> Content {
        match likely.and_then(|hash| self.get(hash)) {
            Some(held) if held.bytes == bytes => Content { bytes, ..held },
            held => Content::like(bytes, held.as_ref()),
        }
    }

    pub fn put(&self, content: &Content, was_read: bool) {
        if content.bytes.len() > self.largest() {
            return;
        }
        let mut state = self.state.lock();
        if let Some(entry) = state.entries.get_mut(&content.hash) {
            entry.was_read |= was_read;
            return;
        }
        let entry = Entry { content: content.clone(), was_read };
        state.used += entry.cost();
        while state.used > self.budget
            && let Some((_, oldest)) = state.entries.pop_lru()
        {
            state.used -= oldest.cost();
        }
        state.entries.put(content.hash, entry);
    }

    /// Marks a replaced text as the first to be evicted, unless it was read. Otherwise the old
    /// versions of one busy file would push out the texts that sessions have read.
    pub fn supersede(&self, hash: Hash) {
        let mut state = self.state.lock();
        if state.entries.peek(&hash).is_some_and(|entry| !entry.was_read) {
            state.entries.demote(&hash);
        }
    }
}
