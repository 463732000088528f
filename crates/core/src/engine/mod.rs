//! Runs calls in their files' turn. The caller of this module provides the turn: it never runs
//! two batches with a key in common at once.
//!
//! A [`Call`] is checked and resolved when it is made. A [`Batch`] locks and loads its files into
//! a `Sheet`, runs each call on that in memory, commits the outcome once, and stores the history.

mod batch;
mod cache;
mod call;
mod caller;
mod change;
mod claims;
mod collisions;
mod conclude;
mod freshness;
mod history;
mod plan;
mod read;
mod sheet;
mod stale;
mod turn;
mod undo;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use batch::{Batch, Outcome, Round};
pub use call::{Call, Reply};
pub use caller::{Caller, NamedSessions};
pub use turn::{HeldTurn, TurnPass};

use self::cache::TextCache;
use self::claims::Claims;
use crate::api::{Limits, OnStale, Result};
use crate::disk::{Disk, Key, Probe, Roots, is_executable, is_link};
use crate::hash::{Content, Hash};
use crate::store::{self, Records};
use crate::text::{self, DiffSide, Encoding, Span};

/// What is kept in the root's `.fileward/` folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Store {
    /// The history, which undo and `by` need, and the stamps of lasting sessions.
    #[default]
    History,
    /// Only the stamps of lasting sessions. No file's content outlasts its call.
    SessionsOnly,
    /// No database. A transaction still keeps its journal there while it runs.
    None,
}

/// Rewrites a file's new text before it is committed, or says why it cannot.
pub type Transform = Arc<dyn Fn(&Path, &str) -> Result<String, String> + Send + Sync>;

/// How an [`Engine`] behaves. The `Builder` of the `fileward` crate documents each field.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct Options {
    pub roots: Vec<PathBuf>,
    pub working_dir: Option<PathBuf>,
    pub guards_worktrees: bool,
    pub on_stale: OnStale,
    pub read_check: bool,
    pub sync: bool,
    pub store: Store,
    pub limits: Limits,
    pub transform: Option<Transform>,
    pub probe: Option<Arc<dyn Probe>>,
}

impl Options {
    /// The safe defaults, on one root.
    pub fn new(root: PathBuf) -> Self {
        Self {
            roots: vec![root],
            working_dir: None,
            guards_worktrees: false,
            on_stale: OnStale::default(),
            read_check: true,
            sync: true,
            store: Store::default(),
            limits: Limits::default(),
            transform: None,
            probe: None,
        }
    }
}

/// A file's stored path, its bytes and its `st_mode`.
type StoredSide<'a> = (&'a [u8], &'a [u8], u32);

/// The files under a set of roots, with their store and the texts held for diffs and merges.
pub struct Engine {
    options: Options,
    disk: Arc<Disk>,
    store: Option<Box<dyn Records>>,
    texts: TextCache,
    claims: Claims,
}

impl Engine {
    /// Checks the roots. Nothing is made on disk until a call needs it.
    pub fn new(options: Options) -> Result<Self> {
        let roots = Roots::new(&options.roots, options.working_dir.as_deref())?;
        let disk = Arc::new(Disk::new(
            roots,
            options.sync,
            options.limits.file_bytes,
            options.probe.clone(),
        ));
        let store = store::open(&disk, &options.limits).filter(|_| options.store != Store::None);
        let texts = TextCache::new(options.limits.cache_bytes);
        Ok(Self { options, disk, store, texts, claims: Claims::default() })
    }

    /// The limits in force.
    pub fn limits(&self) -> &Limits {
        &self.options.limits
    }

    /// The path of `key` as results give it.
    pub fn shown(&self, key: &Key) -> String {
        self.disk.roots.shown(key)
    }

    /// Closes the database.
    pub fn close(&self) {
        self.store.iter().for_each(|store| store.close());
    }

    /// The store, if it keeps a history.
    fn history_store(&self) -> Option<&dyn Records> {
        self.store.as_deref().filter(|_| self.options.store == Store::History)
    }

    /// Whether the history takes a text or a delta of this size. A larger one would push out
    /// most of what it holds.
    fn keeps(&self, bytes: usize) -> bool {
        self.history_store().is_some() && bytes <= self.options.limits.store_bytes / 4
    }

    fn stored_path(&self, key: &Key) -> Vec<u8> {
        self.disk.roots.relative(key.path()).as_os_str().as_bytes().to_vec()
    }

    fn absolute_path(&self, stored: &[u8]) -> PathBuf {
        // The root has no links in it, so each leading `..` is just its parent.
        let (mut root, mut rest) = (self.disk.roots.first(), stored);
        while let (Some(parent), Some(below)) = (root.parent(), rest.strip_prefix(b"../")) {
            (root, rest) = (parent, below);
        }
        root.join(OsStr::from_bytes(rest))
    }

    /// A unified diff from the first side to the second.
    fn diff(
        &self,
        sides: [Option<StoredSide<'_>>; 2],
        spans: &[Span],
        encoding: Option<Encoding>,
    ) -> String {
        let from_top =
            sides.map(|side| self.disk.roots.seen_from_top(&self.absolute_path(side?.0)));
        let [old, new] = [0, 1].map(|index| {
            let ((path, bytes, mode), from_top) = (sides[index]?, from_top[index].as_ref());
            let mode = match mode {
                _ if is_link(mode) => 0o120_000,
                _ if is_executable(mode) => 0o100_755,
                _ => 0o100_644,
            };
            let path = from_top.map_or(path, |path| path.as_os_str().as_bytes());
            Some(DiffSide { path, bytes, mode, from_top: from_top.is_some() })
        });
        text::diff(old, new, spans, encoding)
    }

    /// A text that the file at this stored path once held, if it can still be had.
    fn recall(&self, path: &[u8], hash: Hash, known: Option<&Content>) -> Option<Content> {
        if let Some(found) =
            known.filter(|known| known.hash == hash).cloned().or_else(|| self.texts.get(hash))
        {
            return Some(found);
        }
        let content = self.history_store()?.text(path, hash, known).ok()??;
        self.texts.put(&content, false);
        Some(content)
    }
}
