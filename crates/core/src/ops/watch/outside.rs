//! Decides which of the writes that the operating system reports were made by other programs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lru::LruCache;

use super::audience::{Entry, Kind};
use super::tail::Tail;
use crate::engine::Engine;
use crate::fs::{Intent, Key, Sibling, is_private};
use crate::hash::{Content, Hash};
use crate::stamp::now;
use crate::sys::{Status, path_bytes};

/// The most paths that are remembered. Each is needed only until the system's report of its commit
/// has been checked.
const MAX_KNOWN: usize = 1 << 16;

/// A path that the system has reported.
pub struct Suspect {
    /// The absolute path.
    pub path: PathBuf,
    /// Whether the first report was of the file's creation. If the file is gone again, nothing has
    /// changed.
    pub is_new: bool,
}

/// The hashes that fileward's latest changes left in their files. A file with another hash was
/// written by another program.
pub struct Outside(LruCache<Vec<u8>, Option<Hash>>);

impl Default for Outside {
    fn default() -> Self {
        Self(LruCache::unbounded())
    }
}

impl Outside {
    /// The folders to watch recursively.
    pub fn roots(engine: &Engine) -> &[PathBuf] {
        engine.disk.roots.all()
    }

    /// Whether this is git's folder or one of fileward's hidden files, by its name alone.
    pub fn is_internal(path: &Path) -> bool {
        path.file_name().is_some_and(|name| name == ".git" || is_private(name))
    }

    /// Whether a path is left out, because of its name or git's ignore rules.
    pub fn skips(engine: &Engine, path: &Path, is_folder: bool) -> bool {
        Self::is_internal(path) || engine.disk.ignores(path, is_folder)
    }

    /// The hidden file that stands beside `path` while a caller has it locked.
    pub fn lock_marker(path: &Path) -> PathBuf {
        path.with_file_name(Sibling::Lock(0).of(path.file_name().unwrap_or_default()))
    }

    /// Whether a lock, a transaction or a commit holds the file.
    pub fn is_held(engine: &Engine, path: &Path) -> bool {
        let resolved = engine.disk.roots.resolve(path, Intent::ChangeEntry);
        resolved.is_ok_and(|(key, _)| engine.disk.is_held(&key))
    }

    /// Reads the new entries from `tail`. It adds an entry for the `suspects` that fileward's
    /// changes do not explain, and for the folders that were `moved` away. The suspects that cannot
    /// be judged yet are returned too.
    pub fn judge(
        &mut self,
        engine: &Engine,
        (tail, must_look): (&mut Tail, bool),
        suspects: Vec<Suspect>,
        moved: &[PathBuf],
    ) -> (Vec<Entry>, Vec<Suspect>) {
        let stored = |path: &Path| path_bytes(&engine.disk.roots.relative(path)).to_vec();
        // Read the bytes, then check the locks, then read the history. A commit keeps its lock
        // until it is recorded, so in this order the history has every change that the bytes show.
        let (mut later, mut seen) = (Vec::new(), Vec::new());
        for suspect in suspects.into_iter().filter(|it| !Self::skips(engine, &it.path, false)) {
            let (path, is_gone) = (stored(&suspect.path), Status::of(&suspect.path).is_err());
            let key = engine.disk.roots.resolve(&suspect.path, Intent::ChangeEntry).ok();
            let key = key.map(|(key, _)| key);
            let is_explained = match self.0.peek(&path) {
                Some(known) if is_gone => known.is_none(),
                Some(known) => {
                    known.is_some() && key.as_ref().and_then(|it| hash(engine, it)) == *known
                }
                None => is_gone && suspect.is_new,
            };
            match !is_explained && key.is_some_and(|key| engine.disk.is_held(&key)) {
                true => later.push(suspect),
                false => seen.push((path, suspect, is_explained)),
            }
        }
        let mut entries = tail.read(engine, must_look || !seen.is_empty());
        let changed = self.learn(&entries);
        let mut paths: Vec<_> = moved.iter().map(|folder| stored(folder)).collect();
        for (path, suspect, is_explained) in seen {
            if changed.contains(&path[..]) {
                later.push(suspect);
            } else if !is_explained {
                self.0.pop(&path);
                paths.push(path);
            }
        }
        paths.sort();
        entries.extend((!paths.is_empty()).then(|| Entry(Kind::Outside(now(), paths))));
        (entries, later)
    }

    /// Remembers the hashes that these changes left, and returns their paths.
    fn learn<'a>(&mut self, entries: &'a [Entry]) -> HashSet<&'a [u8]> {
        let mut changed = HashSet::new();
        for entry in entries {
            let Kind::Change(change) = &entry.0 else { continue };
            // Files may trade places, so all old paths are cleared before any new one is filled.
            let left = change.files.iter().filter_map(|file| {
                file.source.as_ref().or(file.after.is_none().then_some(&file.path))
            });
            let arrived =
                change.files.iter().filter_map(|it| Some((&it.path, Some(it.after?.hash))));
            for (path, hash) in left.map(|path| (path, None)).chain(arrived) {
                self.0.put(path.clone(), hash);
                changed.insert(&path[..]);
            }
        }
        while self.0.len() > MAX_KNOWN {
            self.0.pop_lru();
        }
        changed
    }
}

fn hash(engine: &Engine, key: &Key) -> Option<Hash> {
    // A symbolic link cannot be hashed as a stream, so it is loaded instead.
    let streamed = engine.disk.fingerprint(key).ok().map(|(hash, _)| hash);
    streamed.or_else(|| Some(Content::new(engine.disk.peek(key).ok()??.bytes).hash))
}
