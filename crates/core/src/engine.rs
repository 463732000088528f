//! The state of one instance: its options, its files, its store and the texts held in memory.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::api::{HardLinks, Limits, OnStale, Result};
use crate::cache::TextCache;
use crate::commit::{Claims, Unrecorded};
use crate::feed::Feed;
use crate::fs::{Disk, Key, Links, Roots, join_relative};
use crate::hash::{Content, Hash};
use crate::mode;
use crate::store::{self, Records};
use crate::sys::{Io, path_bytes};
use crate::text::{self, DiffSide, Encoding, Span};

/// What the store keeps. It is in `.git/fileward/`, or outside git in the root's `.fileward/`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Store {
    /// The history, which undo and `by` need, and the read stamps of named sessions that outlive
    /// the process.
    #[default]
    History,
    /// Only those sessions' stamps. No file's content is kept after its call.
    SessionsOnly,
    /// No database. A transaction still keeps its journal in `.fileward/` while it runs.
    None,
}

/// Rewrites a file's new text before it is committed, or says why it cannot.
pub type Transform = Arc<dyn Fn(&Path, &str) -> Result<String, String> + Send + Sync>;

/// How an [`Engine`] behaves. The `Builder` of the `fileward` crate documents each field.
#[derive(Clone, Default)]
#[allow(missing_docs)]
pub struct Options {
    pub roots: Vec<PathBuf>,
    pub working_dir: Option<PathBuf>,
    pub guards_worktrees: bool,
    pub shows_usable_paths: bool,
    pub on_stale: OnStale,
    pub hard_links: HardLinks,
    pub skips_read_check: bool,
    pub allows_unread_edits: bool,
    pub skips_sync: bool,
    pub store: Store,
    pub limits: Limits,
    pub transform: Option<Transform>,
    #[cfg(feature = "test-hooks")]
    pub probe: Option<Arc<dyn crate::sys::Probe>>,
}

/// A file's path as the store has it, its bytes and its `st_mode`.
pub(crate) type FileState<'a> = (&'a [u8], &'a [u8], u32);

/// The files under a set of roots, with their store and the texts held for diffs and merges.
pub struct Engine {
    pub(crate) options: Options,
    pub(crate) disk: Arc<Disk>,
    pub(crate) store: Option<Box<dyn Records>>,
    pub(crate) texts: TextCache,
    pub(crate) claims: Claims,
    pub(crate) feed: Feed,
    /// The shell commands that expire with this instance, by the names of their files.
    pub(crate) commands: Mutex<HashMap<String, (File, Option<Unrecorded>)>>,
}

impl Engine {
    /// Checks the roots. Nothing is made on disk until a call needs it.
    pub fn new(options: Options) -> Result<Self> {
        let mut roots = Roots::new(&options.roots, options.working_dir.as_deref())?;
        if options.shows_usable_paths {
            roots.show_usable_paths(options.guards_worktrees);
        }
        let io = Io {
            sync: !options.skips_sync,
            #[cfg(feature = "test-hooks")]
            probe: options.probe.clone(),
        };
        let links = Links::new(options.hard_links);
        let disk = Arc::new(Disk::new(roots, io, links, options.limits.file_bytes));
        let store = store::open(&disk, &options.limits).filter(|_| options.store != Store::None);
        let texts = TextCache::new(options.limits.cache_bytes);
        let (claims, feed, commands) = Default::default();
        Ok(Self { options, disk, store, texts, claims, feed, commands })
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.options.limits
    }

    /// Whether stamps can outlive their session's memory.
    pub fn has_store(&self) -> bool {
        self.store.is_some()
    }

    /// Ends the recording of the shell commands that are tied to this instance, so that they
    /// expire.
    pub fn abandon_commands(&self) {
        // Closing is not enough: a child process that is being started has a copy of the
        // descriptor.
        self.commands.lock().drain().for_each(|(_, (life, _))| drop(life.unlock()));
    }

    /// Closes the database.
    pub fn close(&self) {
        self.store.iter().for_each(|store| store.close());
    }

    /// The store, if it keeps a history.
    pub(crate) fn history(&self) -> Option<&dyn Records> {
        self.store.as_deref().filter(|_| self.options.store == Store::History)
    }

    /// Returns the notice that a damaged store was set aside. Only the first caller gets it.
    pub(crate) fn store_notice(&self) -> Option<String> {
        self.store.as_ref()?.take_notice()
    }

    /// Whether the history takes a text or a delta of this size. A larger one would push out
    /// most of what it holds.
    pub(crate) fn keeps(&self, bytes: usize) -> bool {
        self.history().is_some() && bytes <= self.options.limits.store_bytes / 4
    }

    pub(crate) fn stored_path(&self, key: &Key) -> Vec<u8> {
        path_bytes(&self.disk.roots.relative(key.path())).to_vec()
    }

    pub(crate) fn absolute_path(&self, stored: &[u8]) -> PathBuf {
        join_relative(self.disk.roots.first(), stored)
    }

    /// A unified diff from the first side to the second.
    pub(crate) fn diff(
        &self,
        sides: [Option<FileState<'_>>; 2],
        spans: &[Span],
        encoding: Option<Encoding>,
    ) -> String {
        let from_top =
            sides.map(|side| self.disk.roots.seen_from_top(&self.absolute_path(side?.0)));
        let [old, new] = [0, 1].map(|index| {
            let ((path, bytes, mode), from_top) = (sides[index]?, from_top[index].as_deref());
            let path = from_top.map_or(path, path_bytes);
            Some(DiffSide { path, bytes, mode: mode::for_git(mode), from_top: from_top.is_some() })
        });
        text::diff(old, new, spans, encoding)
    }

    /// Returns an earlier text of the file at this stored path, from memory, the store or git.
    pub(crate) fn recall(
        &self,
        path: &[u8],
        hash: Hash,
        known: Option<&Content>,
    ) -> Option<Content> {
        let at_hand = known.filter(|known| known.hash == hash).cloned();
        at_hand.or_else(|| self.texts.get(hash)).or_else(|| {
            let stored = self.history()?.text(path, hash, known, 0..u64::MAX).ok()?;
            let content = stored.or_else(|| self.recall_from_git(path, hash))?;
            self.texts.put(&content, false);
            Some(content)
        })
    }
}
