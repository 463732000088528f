//! The files of a batch in memory, as its calls change them one after another.

use std::ops::{Index, IndexMut};
use std::sync::{Arc, OnceLock};

use crate::api::{Detail, Error, Result};
use crate::commit::{Identity, Rewrite, Wanted};
use crate::hash::{Content, Hash};
use crate::mode;
use crate::store::{Credit, Side};
use crate::text::{Encoding, Extent, Span};

/// One path of a working set. Ids follow the order of the batch's keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId(pub usize);

/// A value for each path of a working set.
#[derive(Clone, Debug)]
pub(crate) struct PerFile<T>(pub Vec<T>);

pub(crate) type WorkingSet = PerFile<Entry>;

pub(crate) struct Entry {
    /// The path as the history stores it. `shown` is the path as results give it.
    pub path: Vec<u8>,
    pub shown: String,
    /// The file as it was loaded from disk.
    pub loaded: Option<File>,
    /// The file after the batch's calls so far.
    pub now: Option<File>,
    /// Whether git ignores the file. This is looked up only when it is needed.
    pub is_ignored: OnceLock<bool>,
}

/// A file or a link.
#[derive(Clone)]
pub(crate) struct File {
    pub content: Content,
    pub mode: u32,
    pub identity: Identity,
}

/// What one call does to one file.
#[derive(Clone, Default)]
pub(crate) struct FileChange {
    /// The file's path before the call, or `None` for a new file.
    pub from: Option<FileId>,
    /// The file's path and bytes after the call, or `None` if it is removed.
    pub to: Option<(FileId, Arc<Vec<u8>>)>,
    /// The byte ranges that differ, if they are known without computing a diff.
    pub spans: Option<Vec<Span>>,
    /// The lines that the call's edits or hunks matched.
    pub matched: Vec<Extent>,
    pub encoding: Option<Encoding>,
    /// The mode of a new file, if not the usual one.
    pub mode: Option<u32>,
    /// Set if the file gains or loses its execute bits.
    pub executable: Option<bool>,
    /// For a copy, the hash of the original.
    pub copied: Option<Hash>,
    /// Whether a formatter may rewrite the text, because the caller did not ask for exact bytes.
    pub is_formattable: bool,
    pub credit: Credit,
}

impl<T> PerFile<T> {
    pub fn iter(&self) -> impl Iterator<Item = (FileId, &T)> {
        self.0.iter().enumerate().map(|(index, value)| (FileId(index), value))
    }

    pub fn map<U>(&self, mut f: impl FnMut(FileId, &T) -> U) -> PerFile<U> {
        PerFile(self.iter().map(|(id, value)| f(id, value)).collect())
    }
}

impl<T> Index<FileId> for PerFile<T> {
    type Output = T;

    fn index(&self, id: FileId) -> &T {
        &self.0[id.0]
    }
}

impl<T> IndexMut<FileId> for PerFile<T> {
    fn index_mut(&mut self, id: FileId) -> &mut T {
        &mut self.0[id.0]
    }
}

impl File {
    pub fn side(&self) -> Side {
        Side { hash: self.content.hash, mode: self.mode }
    }

    pub fn is_link(&self) -> bool {
        mode::is_link(self.mode)
    }
}

impl Entry {
    pub fn new(path: Vec<u8>, shown: String, loaded: Option<File>) -> Self {
        Self { shown, path, now: loaded.clone(), loaded, is_ignored: OnceLock::new() }
    }

    pub fn hash(&self) -> Option<Hash> {
        self.now.as_ref().map(|file| file.content.hash)
    }

    pub fn is_link(&self) -> bool {
        self.now.as_ref().is_some_and(File::is_link)
    }

    fn has_changed(&self) -> bool {
        let state = |file: &Option<File>| file.as_ref().map(|file| (file.side(), file.identity));
        state(&self.now) != state(&self.loaded)
    }

    pub fn require_writable(&self) -> Result<()> {
        if self.now.as_ref().is_some_and(|file| file.mode & 0o222 == 0) {
            let message = format!(
                "File {} is read-only. If it is meant to change, make it writable first.",
                self.shown
            );
            return Err(Error::PermissionDenied(Detail::about(&self.shown, message)));
        }
        Ok(())
    }
}

impl WorkingSet {
    /// The total size of these files. Symbolic links count as empty.
    pub fn size_of(&self, ids: impl Iterator<Item = FileId>) -> usize {
        let files = ids.filter_map(|id| self[id].now.as_ref()).filter(|file| !file.is_link());
        files.map(|file| file.content.bytes.len()).sum()
    }

    /// Whether a commit has anything to do.
    pub fn has_changed(&self) -> bool {
        self.0.iter().any(Entry::has_changed)
    }

    /// The changes that a commit must make on disk for it to match the working set.
    pub fn rewrites(&self) -> Vec<Rewrite> {
        let wanted = |file: &File| {
            let inherited = match file.identity {
                Identity::Loaded(index) => self.0[index].loaded.as_ref().map(|file| file.mode),
                Identity::New(mode) => mode,
            };
            let executable = Some(mode::is_executable(file.mode))
                .filter(|wanted| *wanted != inherited.is_some_and(mode::is_executable));
            Wanted { bytes: file.content.bytes.clone(), identity: file.identity, executable }
        };
        let changed = self.iter().filter(|(_, entry)| entry.has_changed());
        changed.map(|(id, entry)| (id.0, entry.now.as_ref().map(wanted))).collect()
    }

    /// Files named `0`, `1` and so on, with these texts.
    #[cfg(test)]
    pub fn of(texts: &[Option<&str>]) -> Self {
        let entry = |(index, text): (usize, &Option<&str>)| {
            let content = text.map(|text| Content::new(text.as_bytes().to_vec()));
            let file = content.map(|content| File {
                content,
                mode: mode::USUAL,
                identity: Identity::Loaded(index),
            });
            Entry::new(index.to_string().into(), index.to_string(), file)
        };
        PerFile(texts.iter().enumerate().map(entry).collect())
    }
}
