//! Handles a call that spells one name in several ways, on a file system that folds names. Folding
//! means that letter case or Unicode form is ignored.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use crate::api::{Detail, Error, Result};
use crate::engine::Engine;
use crate::fs::{Intent, Key};
use crate::ops::call_path::CallPath;

/// What the steps so far have done to folded names.
#[derive(Default)]
pub(super) struct Spellings {
    /// The files that were removed or moved away.
    taken: HashSet<Key>,
    /// The new spelling of each taken file whose name a later step has used again.
    respelled: HashMap<Key, PathBuf>,
    /// The names that do not exist yet, by their folded keys.
    missing: HashMap<Key, Key>,
}

impl Spellings {
    /// Notes that a step takes the file away, which frees its name for another spelling.
    pub fn take(&mut self, key: &Key) {
        self.taken.extend(key.is_folded().then(|| key.clone()));
    }

    /// Returns the path that a step means by `path`. `names` is true if the step gives a file its
    /// name, as a creation or a move does, and then its spelling is the one that counts.
    pub fn settle(&mut self, engine: &Engine, path: CallPath, names: bool) -> Result<CallPath> {
        if let Some(folded) = path.key.folded() {
            let first = self.missing.entry(folded.clone()).or_insert_with(|| path.key.clone());
            if *first != path.key {
                let [first, shown] = [first, &path.key].map(|key| engine.disk.roots.shown(key));
                let message = format!(
                    "{first} and {shown} differ only in letter case or Unicode form, which this \
                     file system may ignore. Spell the name one way."
                );
                return Err(Error::InvalidRequest(Detail::about(shown, message)));
            }
        }
        if names && self.taken.remove(&path.key) {
            match is_as_stored(&path) {
                true => self.respelled.remove(&path.key),
                false => self.respelled.insert(path.key.clone(), path.spelled.clone()),
            };
        }
        match self.respelled.get(&path.key) {
            Some(spelled) => CallPath::resolve(engine, spelled.clone(), Intent::ChangeLiteral),
            None => Ok(path),
        }
    }
}

/// Separates paths that fold to the same key. A recorded change has such a pair if it only
/// respelled a file's name.
pub(crate) fn keep_apart(engine: &Engine, paths: Vec<CallPath>) -> Result<Vec<CallPath>> {
    let stored = paths.iter().filter(|path| path.key.is_folded() && is_as_stored(path));
    let stored: HashSet<_> = stored.map(|path| path.key.clone()).collect();
    let apart = |path: CallPath| match stored.contains(&path.key) && !is_as_stored(&path) {
        true => CallPath::resolve(engine, path.spelled, Intent::ChangeLiteral),
        false => Ok(path),
    };
    paths.into_iter().map(apart).collect()
}

fn is_as_stored(path: &CallPath) -> bool {
    path.spelled.file_name() == path.key.path().file_name()
}
